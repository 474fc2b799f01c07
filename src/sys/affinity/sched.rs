//! Which CPUs the calling thread runs on, on Linux and FreeBSD.

use std::io;

use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use nix::unistd::Pid;

const CALLER: Pid = Pid::from_raw(0);

pub fn current_cpu() -> Option<usize> {
    sched_getcpu().ok()
}

pub fn pin(cpus: &[usize]) -> io::Result<()> {
    let mut only = CpuSet::new();
    for &cpu in cpus {
        only.set(cpu)?;
    }
    Ok(sched_setaffinity(CALLER, &only)?)
}

/// Linux reads them from /proc instead, since a seccomp profile may kill for asking.
#[cfg(target_os = "freebsd")]
pub fn allowed_cpus() -> Option<Vec<usize>> {
    let allowed = sched_getaffinity(CALLER).ok()?;
    Some((0..CpuSet::count()).filter(|&cpu| allowed.is_set(cpu) == Ok(true)).collect())
}

/// Moves to `cpu`, if that is one of the caller's, and keeps them all.
pub fn visit(cpu: usize) -> io::Result<()> {
    let allowed = sched_getaffinity(CALLER)?;
    if allowed.is_set(cpu)? {
        pin(&[cpu])?;
        sched_setaffinity(CALLER, &allowed)?;
    }
    Ok(())
}
