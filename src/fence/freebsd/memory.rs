//! The memory that an idle fence holds in processes.

use anyhow::Result;

use crate::jail::{Process, processes};
use crate::record::{Bytes, FenceShape, Gap};

const FIELD: &str = "idle_memory_bytes";

/// The launcher and its descendants, less one plain worker.
pub(in crate::fence) fn weigh_idle_processes(host: u32, launcher: u32, _marks: &[String], shape: &mut FenceShape) {
    let weighed = processes().map(|all| Bytes(family(&all, launcher).0.saturating_sub(family(&all, host).0)));
    record(weighed, shape);
}

/// What runs in a booted jail, less the worker.
pub(super) fn weigh_services(jid: i32, shape: &mut FenceShape) {
    let is_service = |process: &&Process| process.jid == jid && process.parent != std::process::id();
    shape.gaps.retain(|gap| gap.field != FIELD);
    record(processes().map(|all| all.iter().filter(is_service).map(|process| process.resident).sum()), shape);
}

fn family(all: &[Process], pid: u32) -> Bytes {
    let own = all.iter().filter(|process| process.pid == pid).map(|process| process.resident);
    let children = all.iter().filter(|process| process.parent == pid).map(|child| family(all, child.pid));
    own.chain(children).sum()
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
