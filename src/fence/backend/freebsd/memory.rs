//! The memory that an idle fence holds in processes.

use anyhow::{Context, Result, ensure};

use crate::fence::measure::inspect::Idle;
use crate::record::{Bytes, FenceShape, Gap};
use crate::sys::jail::{Process, processes};

const FIELD: &str = "idle_memory_bytes";

/// The launcher and its descendants, less one plain worker.
pub fn weigh_idle_processes(idle: &Idle, shape: &mut FenceShape) {
    let weigh = |all: Vec<Process>| {
        let [host, fenced] = [idle.host, idle.launcher].map(|pid| family(&all, pid));
        ensure!(fenced.iter().any(|process| process.pid == idle.worker), Idle::OUT_OF_SIGHT);
        ensure!(fenced.len() > 1, "it keeps no process beside the worker, and kernel memory is not counted");
        let [host, fenced] = [host, fenced].map(|family| family.iter().map(|process| process.resident.0).sum::<u64>());
        fenced.checked_sub(host).map(Bytes).context("its processes hold too little to tell from a plain worker")
    };
    record(processes().and_then(weigh), shape);
}

/// What runs in a booted jail, less the worker.
pub fn weigh_services(jid: i32, shape: &mut FenceShape) {
    let is_service = |process: &&Process| process.jid == jid && process.parent != std::process::id();
    shape.gaps.retain(|gap| gap.field != FIELD);
    record(processes().map(|all| all.iter().filter(is_service).map(|process| process.resident).sum()), shape);
}

fn family(all: &[Process], pid: u32) -> Vec<&Process> {
    let own = all.iter().filter(|process| process.pid == pid);
    let children = all.iter().filter(|process| process.parent == pid).flat_map(|child| family(all, child.pid));
    own.chain(children).collect()
}

fn record(weighed: Result<Bytes>, shape: &mut FenceShape) {
    match weighed {
        Ok(bytes) => {
            shape.idle_memory_bytes = Some(bytes);
            shape.gaps.push(Gap::note(FIELD, "a sum of resident sets, which counts a shared page in each process"));
        }
        Err(error) => shape.gaps.push(Gap::absent(FIELD, format!("{error:#}"))),
    }
}
