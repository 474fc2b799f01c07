//! The memory that an idle fence holds in processes.

use anyhow::{Context, Result, ensure};

use crate::Watch;
use crate::fence::backend::idle::{self, Idle};
use crate::record::{Bytes, FenceShape, Field, Gap};
use crate::sys::jail::{Process, processes};

/// Sets the memory of the launcher and its descendants, less that of a plain worker.
pub fn weigh_idle_processes(idle: &Idle, watch: &dyn Watch, shape: &mut FenceShape) {
    record(memory_beyond_a_worker(idle, watch), shape);
}

/// Sets the memory of what runs in a booted jail, less the worker.
pub fn weigh_services(jid: i32, watch: &dyn Watch, shape: &mut FenceShape) {
    shape.gaps.retain(|gap| !gap.concerns(Field::IdleMemoryBytes));
    record(memory_of_services(jid, watch), shape);
}

fn memory_beyond_a_worker(idle: &Idle, watch: &dyn Watch) -> Result<Bytes> {
    let all = processes(watch)?;
    let fenced = family(&all, idle.launcher);
    ensure!(fenced.iter().any(|process| process.pid == idle.worker), idle::OUT_OF_SIGHT);
    ensure!(fenced.len() > 1, idle::ONLY_THE_WORKER);
    let plain_worker = resident(&family(&all, idle.host));
    let beyond = resident(&fenced).checked_sub(plain_worker).context(idle::TOO_LITTLE)?;
    Ok(Bytes(beyond))
}

fn memory_of_services(jid: i32, watch: &dyn Watch) -> Result<Bytes> {
    let all = processes(watch)?;
    let services = all.iter().filter(|process| process.jid == jid && process.parent != std::process::id());
    Ok(services.map(|process| process.resident).sum())
}

/// The process and all that descend from it.
fn family(all: &[Process], pid: u32) -> Vec<&Process> {
    let mut members: Vec<_> = all.iter().filter(|process| process.pid == pid).collect();
    for child in all.iter().filter(|process| process.parent == pid) {
        members.extend(family(all, child.pid));
    }
    members
}

fn resident(processes: &[&Process]) -> u64 {
    processes.iter().map(|process| process.resident.0).sum()
}

fn record(weighed: Result<Bytes>, shape: &mut FenceShape) {
    match weighed {
        Ok(bytes) => {
            shape.idle_memory_bytes = Some(bytes);
            shape.gaps.push(Gap::note(
                Field::IdleMemoryBytes,
                "a sum of resident sets, which counts a shared page in each process",
            ));
        }
        Err(error) => shape.gaps.push(Gap::absent(Field::IdleMemoryBytes, format!("{error:#}"))),
    }
}
