//! The processes that serve a fence, and the memory that they hold.

use std::collections::BTreeSet;

use procfs::process::Process;

use crate::Watch;
use crate::fence::backend::idle::{self, Idle};
use crate::record::{Bytes, FenceShape, Field, Gap};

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
    let Ok(processes) = procfs::process::all_processes() else { return Vec::new() };
    processes.flatten().filter_map(describe).collect()
}

fn describe(process: Process) -> Option<Running> {
    let stat = process.stat().ok()?;
    if stat.state == 'Z' {
        return None;
    }
    let command_line = process.cmdline().ok()?.join(" ");
    let resident = Bytes(stat.rss * procfs::page_size());
    Some(Running { pid: stat.pid, parent: stat.ppid, name: stat.comm, command_line, resident })
}

/// Pages shared among processes are split among them, so that a sum counts each once.
pub fn proportional_memory(pid: i32) -> Option<u64> {
    let rollup = Process::new(pid).ok()?.smaps_rollup().ok()?;
    rollup.memory_map_rollup.iter().find_map(|map| map.extension.map.get("Pss").copied())
}

/// The id by which a process knows itself, in its own pid namespace.
fn own_id(pid: i32) -> Option<i32> {
    Process::new(pid).ok()?.status().ok()?.nspid?.pop()
}

/// Sets the memory of the launcher, the marked processes and all that they started, less that of the host's worker.
pub fn weigh_idle_processes(idle: &Idle, _: &dyn Watch, shape: &mut FenceShape) {
    let family = family(idle);
    match memory_beyond_a_worker(idle, &family) {
        Ok(bytes) => {
            let names: BTreeSet<_> = family.iter().map(|process| process.name.as_str()).collect();
            let names = Vec::from_iter(names).join(", ");
            shape.set("idle memory", format!("proportional set size of {names}, less a plain worker's"));
            shape.idle_memory_bytes = Some(bytes);
        }
        Err(reason) => shape.gaps.push(Gap::absent(Field::IdleMemoryBytes, reason)),
    }
}

fn family(idle: &Idle) -> Vec<Running> {
    let is_a_head = |process: &Running| {
        process.pid == idle.launcher as i32 || idle.marks.iter().any(|mark| process.command_line.contains(mark))
    };
    with_descendants(is_a_head)
}

pub fn with_descendants(is_a_head: impl Fn(&Running) -> bool) -> Vec<Running> {
    let (mut family, mut others): (Vec<_>, Vec<_>) = running().into_iter().partition(is_a_head);
    let mut next = 0;
    while let Some(member) = family.get(next) {
        let parent = member.pid;
        family.extend(others.extract_if(.., |process| process.parent == parent));
        next += 1;
    }
    family
}

/// An error says why there is no figure.
fn memory_beyond_a_worker(idle: &Idle, family: &[Running]) -> Result<Bytes, &'static str> {
    const UNREADABLE: &str = "the memory of some of its processes can only be read by root";
    let is_the_worker = |process: &Running| own_id(process.pid).unwrap_or(process.pid) == idle.worker as i32;
    if idle.marks.is_empty() && !family.iter().any(is_the_worker) {
        return Err(idle::OUT_OF_SIGHT);
    }
    if family.len() < 2 {
        return Err(idle::ONLY_THE_WORKER);
    }
    let mut total = 0;
    for process in family {
        total += proportional_memory(process.pid).ok_or(UNREADABLE)?;
    }
    let plain_worker = proportional_memory(idle.host as i32).ok_or(UNREADABLE)?;
    total.checked_sub(plain_worker).map(Bytes).ok_or(idle::TOO_LITTLE)
}
