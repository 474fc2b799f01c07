//! Fences raised by another program. Each keeps its own default confinement, and pulls no image: the container's
//! root is made of the host's own directories.

pub mod bubblewrap;
pub mod contained;
pub mod docker;
pub mod engine;
pub mod oci;
pub mod podman;
pub mod root;
pub mod setup;
pub mod tool;

use std::time::Duration;

use anyhow::Result;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::processes::{self, Running};
use crate::Watch;
use crate::sys::scratch::RunDir;
use crate::sys::wait::{GRACE_TO_FINISH, Wait};

/// The beginnings of the names under which the runtimes' processes run.
const PROCESS_NAMES: [&str; 8] = ["bwrap", "runc", "crun", "runsc", "exe", "podman", "conmon", "docker"];

pub(super) fn sweep(run_dir: &RunDir, watch: &dyn Watch) -> Result<Vec<String>> {
    if !contained::was_used(run_dir) {
        return Ok(Vec::new());
    }
    // A runtime whose worker has left takes its container down by itself, and does that best.
    let mut removed = end_processes(run_dir, watch, Duration::from_secs(10));
    removed.extend(oci::sweep(run_dir, watch)?);
    removed.extend(podman::sweep(run_dir, watch)?);
    removed.extend(docker::sweep(run_dir, watch)?);
    removed.extend(end_processes(run_dir, watch, Duration::from_secs(2)));
    Ok(removed)
}

/// Waits for the runtimes' processes that carry the run's name, and ends and names those that outstay `limit`.
fn end_processes(run_dir: &RunDir, watch: &dyn Watch, limit: Duration) -> Vec<String> {
    let mut wait = Wait::new(watch, limit).with_grace(GRACE_TO_FINISH);
    let mut ours = processes_of(run_dir);
    while !ours.is_empty() && wait.check().is_ok() {
        std::thread::sleep(Duration::from_millis(20));
        ours = processes_of(run_dir);
    }
    let mut ended = Vec::new();
    for process in ours {
        if kill(Pid::from_raw(process.pid), Signal::SIGKILL).is_ok() {
            ended.push(format!("process {} ({})", process.pid, process.name));
        }
    }
    ended
}

fn processes_of(run_dir: &RunDir) -> Vec<Running> {
    let is_a_runtime = |process: &Running| PROCESS_NAMES.iter().any(|name| process.name.starts_with(name));
    let mut found = processes::running();
    found.retain(|process| is_a_runtime(process) && process.command_line.contains(run_dir.name()));
    found
}
