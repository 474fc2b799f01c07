//! Running the base system's programs.
//!
//! One that changes the host is never killed halfway. It holds a lock for as long as it runs, so that whoever sweeps
//! up after a killed isoprof can wait for it.

use std::fs::{File, TryLockError};
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::Place;
use crate::Watch;

const LOCK: &str = "busy";
const LONGEST_RUN: Duration = Duration::from_secs(600);
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const STOP_CHECK: Duration = Duration::from_millis(50);
const OUTPUT_LIMIT: u64 = 16 << 20;
const QUOTED_LINES: usize = 6;

/// `program` with a clean environment and no input.
pub(super) fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("HOME", "/root").stdin(Stdio::null());
    command.env("PATH", "/sbin:/bin:/usr/sbin:/usr/bin:/usr/local/sbin:/usr/local/bin");
    command
}

/// The output of a program that changes nothing.
pub(super) fn ask(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    // Out of reach of the terminal's Ctrl-C, after which isoprof still needs the answer.
    let output = command.process_group(0).output().with_context(|| format!("cannot run {program}"))?;
    let complaint = last_lines(&String::from_utf8_lossy(&output.stderr));
    ensure!(output.status.success(), "{program} failed ({}): {complaint}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Runs a program that changes something in or for `place`.
pub(super) fn change(place: &Place, command: &mut Command) -> Result<String> {
    let lock = File::create(place.path.join(LOCK))?;
    lock.lock_shared()?;
    run(place, command.process_group(0).stdin(lock), &())
}

/// Waits for the programs that a killed run left working in `place`.
pub(super) fn wait_until_idle(place: &Path) -> Result<()> {
    let Ok(lock) = File::open(place.join(LOCK)) else { return Ok(()) };
    let began = Instant::now();
    while let Err(TryLockError::WouldBlock) = lock.try_lock() {
        ensure!(began.elapsed() < LONGEST_WAIT, "a program that it started is still at work in {}", place.display());
        std::thread::sleep(STOP_CHECK);
    }
    Ok(())
}

/// Waits for `command` and returns its output. One that is given up on ends with its jail.
pub(super) fn run(place: &Place, command: &mut Command, watch: &dyn Watch) -> Result<String> {
    let words = [command.get_program()].into_iter().chain(command.get_args()).map(|word| word.to_string_lossy());
    let line = shell_words::join(words);
    // A daemon would hold a pipe open for ever.
    let (output, errors) = (tempfile::tempfile_in(&place.path)?, tempfile::tempfile_in(&place.path)?);
    let started = command.stdout(output.try_clone()?).stderr(errors.try_clone()?).spawn();
    let mut child = started.with_context(|| format!("cannot run {line}"))?;
    let (began, (sender, ended)) = (Instant::now(), mpsc::channel());
    std::thread::Builder::new().spawn(move || sender.send(child.wait()))?;
    let status = loop {
        match ended.recv_timeout(STOP_CHECK) {
            Err(RecvTimeoutError::Timeout) if watch.stop_requested() => bail!("the run was interrupted"),
            Err(RecvTimeoutError::Timeout) if began.elapsed() < LONGEST_RUN => {}
            Err(_) => bail!("{line} did not end in {} s", LONGEST_RUN.as_secs()),
            Ok(status) => break status?,
        }
    };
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
