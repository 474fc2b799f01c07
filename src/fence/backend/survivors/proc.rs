//! The process table, from /proc.

use anyhow::Result;
use nix::unistd::{Pid, getpid};
use procfs::process::{Process, all_processes};

/// Each living process, and whether `mark` is one of its environment's entries.
pub fn living(mark: &str) -> Result<Vec<(Pid, bool)>> {
    // The ids in another pid namespace's /proc would name the wrong processes.
    if !Process::myself().is_ok_and(|myself| myself.pid == getpid().as_raw()) {
        return Ok(Vec::new());
    }
    let mut found = Vec::new();
    for process in all_processes()?.flatten() {
        if process.stat().is_ok_and(|stat| stat.state != 'Z') {
            let environment = std::fs::read(format!("/proc/{}/environ", process.pid)).unwrap_or_default();
            let is_marked = environment.split(|&byte| byte == 0).any(|entry| entry == mark.as_bytes());
            found.push((Pid::from_raw(process.pid), is_marked));
        }
    }
    Ok(found)
}
