//! The processes that serve a fence, and the memory that they hold.

use std::collections::BTreeSet;

use procfs::process::Process;

use crate::fence::measure::inspect::Idle;
use crate::record::{Bytes, FenceShape, Gap};

/// One line of the process table.
pub struct Running {
    pub pid: i32,
    pub parent: i32,
    pub name: String,
    pub command_line: String,
    pub resident: Bytes,
}

/// The live processes that this user can see.
pub fn running() -> Vec<Running> {
    let describe = |process: Process| {
        let stat = process.stat().ok().filter(|stat| stat.state != 'Z')?;
        let (command_line, resident) = (process.cmdline().ok()?.join(" "), Bytes(stat.rss * procfs::page_size()));
        Some(Running { pid: stat.pid, parent: stat.ppid, name: stat.comm, command_line, resident })
    };
    procfs::process::all_processes().into_iter().flatten().flatten().filter_map(describe).collect()
}

/// Pages shared among processes are split among them, so that a sum counts each once.
fn proportional_memory(pid: i32) -> Option<u64> {
    let rollup = Process::new(pid).ok()?.smaps_rollup().ok()?;
    rollup.memory_map_rollup.iter().find_map(|map| map.extension.map.get("Pss").copied())
}

/// The id by which a process knows itself, in its own pid namespace.
fn own_id(pid: i32) -> Option<i32> {
    Process::new(pid).ok()?.status().ok()?.nspid?.pop()
}

/// Sets the memory of the launcher, the marked processes and all that they started, less that of the host's worker.
pub fn weigh_idle_processes(idle: &Idle, shape: &mut FenceShape) {
    let Idle { host, launcher, worker, ref marks } = *idle;
    let all = running();
    let is_root = |p: &&Running| p.pid == launcher as i32 || marks.iter().any(|mark| p.command_line.contains(mark));
    let mut family: BTreeSet<_> = all.iter().filter(is_root).map(|process| process.pid).collect();
    while let Some(child) = all.iter().find(|p| family.contains(&p.parent) && !family.contains(&p.pid)) {
        family.insert(child.pid);
    }
    let total: Option<u64> = family.iter().map(|&pid| proportional_memory(pid)).sum();
    let beyond = total.zip(proportional_memory(host as i32)).map(|(total, worker)| total.checked_sub(worker));
    let has_worker = family.iter().any(|&pid| own_id(pid).unwrap_or(pid) == worker as i32);
    let reason = match beyond {
        _ if marks.is_empty() && !has_worker => Idle::OUT_OF_SIGHT,
        _ if family.len() < 2 => "it keeps no process beside the worker, and kernel memory is not counted",
        None => "the memory of some of its processes can only be read by root",
        Some(None) => "its processes hold too little to tell from a plain worker",
        Some(Some(bytes)) => {
            let names: BTreeSet<_> = all.iter().filter(|p| family.contains(&p.pid)).map(|p| p.name.as_str()).collect();
            let names = Vec::from_iter(names).join(", ");
            shape.set("idle memory", format!("proportional set size of {names}, less a plain worker's"));
            shape.idle_memory_bytes = Some(Bytes(bytes));
            return;
        }
    };
    shape.gaps.push(Gap::absent("idle_memory_bytes", reason));
}
