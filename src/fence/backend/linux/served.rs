//! What a run's services leave when their keepers are killed too, and files that only subordinate ids can remove.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use procfs::process::Process;

use super::processes;
use super::subordinate::SubordinateIds;
use crate::sys::scratch::{RunDir, remove_tree};
use crate::sys::wait::{GRACE_TO_FINISH, Wait};

/// A file in an instance's directory, with a line for each process that its keeper started.
const PROCESSES: &str = "processes";
/// A file in the run's directory which says that subordinate ids may own some of what was served.
const SUBORDINATE: &str = "subordinate";

/// A service may overwrite the environment by which the run's other processes are found.
pub fn note_process(instance_dir: &Path, pid: i32) -> io::Result<()> {
    let Some(line) = identity(pid) else { return Ok(()) };
    File::options()
        .create(true)
        .append(true)
        .open(instance_dir.join(PROCESSES))?
        .write_all(format!("{line}\n").as_bytes())
}

/// It tells a living process from any other that has had its id, in this boot or another.
fn identity(pid: i32) -> Option<String> {
    let stat = Process::new(pid).ok()?.stat().ok().filter(|stat| stat.state != 'Z')?;
    let boot = procfs::sys::kernel::random::boot_id().ok()?;
    Some(format!("{pid} {} {}", stat.starttime, boot.trim()))
}

pub fn note_subordinate_ids(run_dir: &RunDir) -> io::Result<()> {
    fs::write(run_dir.path().join(SUBORDINATE), "")
}

pub fn remove_dir(run_dir: &RunDir, dir: &Path) -> Result<()> {
    if run_dir.path().join(SUBORDINATE).exists() {
        SubordinateIds::of_this_user()?.remove(dir)
    } else {
        remove_tree(dir)
    }
}

/// Ends the noted processes and their descendants, and names them.
pub(super) fn end_processes(run_dir: &RunDir) -> Vec<String> {
    let instances = fs::read_dir(run_dir.served()).into_iter().flatten().flatten();
    // The parcel's root is among the directories, and what it holds is a stranger's word.
    let instances = instances.filter(|entry| entry.file_name().to_string_lossy().starts_with(run_dir.name()));
    let notes: String = instances.filter_map(|entry| fs::read_to_string(entry.path().join(PROCESSES)).ok()).collect();
    let living = |line: &str| {
        let pid = line.split(' ').next()?.parse().ok()?;
        (identity(pid)? == line).then_some(pid)
    };
    let heads: Vec<i32> = notes.lines().filter_map(living).collect();
    if heads.is_empty() {
        return Vec::new();
    }
    let mut family = processes::with_descendants(|process| heads.contains(&process.pid));
    family.retain(|process| kill(Pid::from_raw(process.pid), Signal::SIGKILL).is_ok());
    let mut wait = Wait::new(&(), GRACE_TO_FINISH);
    while family.iter().any(|process| identity(process.pid).is_some()) && wait.check().is_ok() {
        std::thread::sleep(Duration::from_millis(10));
    }
    family.iter().map(|process| format!("process {} ({})", process.pid, process.name)).collect()
}

/// Removes every directory of the run's in which subordinate ids may own files. Podman's store is one of them.
pub(super) fn remove_files(run_dir: &RunDir) -> Result<()> {
    if !run_dir.path().join(SUBORDINATE).exists() {
        return Ok(());
    }
    for entry in fs::read_dir(run_dir.path())? {
        let entry = entry?;
        if entry.file_type()?.is_dir() && remove_tree(&entry.path()).is_err() {
            remove_dir(run_dir, &entry.path())?;
        }
    }
    Ok(())
}
