//! Processes of the user's command that have outlived their worker. Their environment names the run.

#[cfg_attr(target_os = "linux", path = "proc.rs")]
#[cfg_attr(not(target_os = "linux"), path = "ps.rs")]
mod table;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getsid};

use crate::fence::wire::{RUN_VARIABLE, TIME_TO_TIDY};
use crate::sys::scratch::RunDir;

/// A file in the run's directory which says that the run may have started a command.
const NOTE: &str = "command";
const CHECK: Duration = Duration::from_millis(50);

pub fn note_command(run_dir: &RunDir) -> std::io::Result<()> {
    std::fs::write(run_dir.path().join(NOTE), "")
}

/// Ends them, and names those that had to be signalled.
pub fn sweep(run_dir: &RunDir) -> Result<Vec<String>> {
    if !run_dir.path().join(NOTE).exists() {
        return Ok(Vec::new());
    }
    let mut survivors = Survivors { mark: format!("{RUN_VARIABLE}={}", run_dir.name()), sessions: Vec::new() };
    // The workers of a killed run may be ending them already, and a second signal would cut their tidying short.
    let unattended = survivors.outlasting(TIME_TO_TIDY)?;
    let mut left = unattended.clone();
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        if left.is_empty() {
            break;
        }
        for &pid in &left {
            // It may have just ended.
            let _ = kill(pid, signal);
        }
        left = survivors.outlasting(TIME_TO_TIDY)?;
    }
    ensure!(left.is_empty(), "cannot end process {} of the command", left[0]);
    Ok(unattended.iter().map(|pid| format!("process {pid} of the command")).collect())
}

struct Survivors {
    mark: String,
    /// Those that a marked process leads. They also hold its children that have cleared their environment.
    sessions: Vec<Pid>,
}

impl Survivors {
    /// Waits until there are none or `limit` has passed, and returns those that are left.
    fn outlasting(&mut self, limit: Duration) -> Result<Vec<Pid>> {
        let began = Instant::now();
        loop {
            let left = self.find()?;
            if left.is_empty() || began.elapsed() >= limit {
                return Ok(left);
            }
            std::thread::sleep(CHECK);
        }
    }

    fn find(&mut self) -> Result<Vec<Pid>> {
        let living = table::living(&self.mark)?;
        for &(pid, is_marked) in &living {
            if is_marked && getsid(Some(pid)) == Ok(pid) && !self.sessions.contains(&pid) {
                self.sessions.push(pid);
            }
        }
        let is_in_a_session = |pid| getsid(Some(pid)).is_ok_and(|session| self.sessions.contains(&session));
        let survivors = living.into_iter().filter(|&(pid, is_marked)| is_marked || is_in_a_session(pid));
        Ok(survivors.map(|(pid, _)| pid).collect())
    }
}
