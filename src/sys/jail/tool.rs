//! Running the base system's programs.
//!
//! One that changes the host is never killed halfway. It holds a lock for as long as it runs, so that whoever sweeps
//! up after a killed isoprof can wait for it.

use std::fs::{File, TryLockError};
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::place::Place;
use crate::Watch;
use crate::sys::wait::{GRACE_TO_CLEAN_UP, GRACE_TO_FINISH, Wait};

const LOCK: &str = "busy";
const LONGEST_RUN: Duration = Duration::from_secs(600);
const OUTPUT_LIMIT: u64 = 16 << 20;
const QUOTED_LINES: usize = 6;

/// `program` with a clean environment and no input.
pub(super) fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("HOME", "/root").stdin(Stdio::null());
    command.env("PATH", "/sbin:/bin:/usr/sbin:/usr/bin:/usr/local/sbin:/usr/local/bin");
    command
}

/// A wait for a program, which ends at once on a request to stop.
pub(super) fn until_stopped(watch: &dyn Watch) -> Wait<'_> {
    Wait::new(watch, LONGEST_RUN)
}

/// A wait for a program that is part of cleaning up, which goes on for a while after a request to stop.
pub(super) fn while_cleaning(watch: &dyn Watch) -> Wait<'_> {
    until_stopped(watch).with_grace(GRACE_TO_CLEAN_UP)
}

/// The output of a program that changes nothing. One that is given up on is killed.
pub(super) fn ask(command: &mut Command, wait: Wait) -> Result<String> {
    let program = command.get_program().display().to_string();
    // Out of reach of the terminal's Ctrl-C, after which isoprof may still need the answer.
    command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = command.spawn().with_context(|| format!("cannot run {program}"))?;
    let group = Pid::from_raw(child.id() as i32);
    let ended = wait.for_work(move || child.wait_with_output());
    if ended.is_err() {
        // It may have ended by itself in the meantime.
        let _ = killpg(group, Signal::SIGKILL);
    }
    let output = ended.context(program.clone())??;
    let complaint = last_lines(&String::from_utf8_lossy(&output.stderr));
    ensure!(output.status.success(), "{program} failed ({}): {complaint}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Runs a program that changes something in or for `place`. One that is given up on runs on, and keeps its lock.
pub(super) fn change(place: &Place, command: &mut Command, watch: &dyn Watch) -> Result<String> {
    let lock = File::create(place.path.join(LOCK))?;
    lock.lock_shared()?;
    command.process_group(0).stdin(lock);
    run(place, command, until_stopped(watch).with_grace(GRACE_TO_FINISH))
}

/// Whether a program that [`change`] started is still at work in `place`.
pub(super) fn is_busy(place: &Place) -> bool {
    let Ok(lock) = File::open(place.path.join(LOCK)) else { return false };
    matches!(lock.try_lock(), Err(TryLockError::WouldBlock))
}

/// Waits for `command` and returns its output. One that is given up on ends with its jail.
pub(super) fn run(place: &Place, command: &mut Command, wait: Wait) -> Result<String> {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let line = shell_words::join(words.map(|word| word.to_string_lossy()));
    // A daemon would hold a pipe open for ever.
    let output = tempfile::tempfile_in(&place.path)?;
    let errors = tempfile::tempfile_in(&place.path)?;
    command.stdout(output.try_clone()?).stderr(errors.try_clone()?);
    let mut child = command.spawn().with_context(|| format!("cannot run {line}"))?;
    let status = wait.for_work(move || child.wait()).context(line.clone())??;
    let output = text_of(output)?;
    ensure!(status.success(), "{line} failed ({status}): {}", last_lines(&(output + &text_of(errors)?)));
    Ok(output)
}

fn text_of(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(OUTPUT_LIMIT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub(super) fn last_lines(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    lines[lines.len().saturating_sub(QUOTED_LINES)..].join("; ")
}
