//! Which CPUs the calling thread runs on, on Linux and FreeBSD.

use std::io;

use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use nix::unistd::Pid;

const CALLER: Pid = Pid::from_raw(0);

pub(super) fn current_cpu() -> Option<usize> {
    sched_getcpu().ok()
}

pub(super) fn pin(cpu: usize) -> io::Result<()> {
    let mut only = CpuSet::new();
    only.set(cpu)?;
    Ok(sched_setaffinity(CALLER, &only)?)
}

/// Moves to `cpu`, if that is one of the caller's, and keeps them all.
pub(super) fn visit(cpu: usize) -> io::Result<()> {
    let allowed = sched_getaffinity(CALLER)?;
    if allowed.is_set(cpu)? {
        pin(cpu)?;
        sched_setaffinity(CALLER, &allowed)?;
    }
    Ok(())
}
