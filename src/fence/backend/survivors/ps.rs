//! The process table, from ps(1).

use std::process::Command;

use anyhow::{Context, Result, ensure};
use nix::unistd::Pid;

const WITH_ENVIRONMENT: &str = if cfg!(target_os = "macos") { "-E" } else { "-e" };

/// Each living process, and whether `mark` is one of its environment's entries.
pub fn living(mark: &str) -> Result<Vec<(Pid, bool)>> {
    let marked = holding(mark, &listing(&[WITH_ENVIRONMENT])?);
    let without_environment = listing(&[])?;
    // ps runs the environment and the arguments together, and someone may be searching for the mark.
    let only_mention_it = holding(mark, &without_environment);
    let is_marked = |pid| marked.contains(&pid) && !only_mention_it.contains(&pid);
    let pids = without_environment.lines().filter_map(living_id);
    Ok(pids.map(|pid| (pid, is_marked(pid))).collect())
}

fn listing(options: &[&str]) -> Result<String> {
    let mut ps = Command::new("/bin/ps");
    let output =
        ps.args(options).args(["-axww", "-opid=", "-ostate=", "-ocommand="]).output().context("cannot run ps")?;
    ensure!(output.status.success(), "ps failed ({})", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn holding(mark: &str, listing: &str) -> Vec<Pid> {
    let lines = listing.lines().filter(|line| line.split_whitespace().any(|word| word == mark));
    lines.filter_map(living_id).collect()
}

fn living_id(line: &str) -> Option<Pid> {
    let mut columns = line.split_whitespace();
    let pid = columns.next()?.parse().ok()?;
    let is_zombie = columns.next()?.starts_with('Z');
    (!is_zombie).then_some(Pid::from_raw(pid))
}
