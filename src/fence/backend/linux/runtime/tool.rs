//! A runtime's own program, run for its answers.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use wait_timeout::ChildExt;

use super::super::remedy::unless_full;
use crate::Watch;
use crate::fence::backend::context::Context;
use crate::fence::wire::{Refusal, quote};
use crate::sys::exit;
use crate::sys::wait::{GRACE_TO_CLEAN_UP, GRACE_TO_FINISH, GaveUp, STOP_CHECK, Wait};

const LONGEST_RUN: Duration = Duration::from_secs(20);
const LONGEST_ANSWER: u64 = 1 << 20;

/// A program, with the options that every call to it takes.
#[derive(Clone)]
pub struct Tool {
    name: &'static str,
    pub words: Vec<OsString>,
    pub environment: Vec<(&'static str, OsString)>,
}

struct Answer {
    output: String,
    errors: String,
}

/// A signal ended the program.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Crash(String);

impl Tool {
    pub fn find(name: &'static str, package: &str) -> Result<Self, Refusal> {
        let Ok(path) = which::which(name) else {
            return Err(Refusal::unavailable(format!("there is no {name} on PATH"), format!("install {package}")));
        };
        Ok(Self { name, words: vec![path.into()], environment: Vec::new() })
    }

    pub fn with(mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.words.extend(words.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    /// Adds an option and its value, as two words.
    pub fn with_option(self, option: &str, value: impl AsRef<OsStr>) -> Self {
        self.with([option.as_ref(), value.as_ref()])
    }

    /// Asks while preparing a fence. An ordinary error makes the fence `unavailable`, and a crash makes it `failed`.
    pub fn ask(&self, context: &Context, words: &[&str], remedy: &str) -> Result<String> {
        self.ask_within(LONGEST_RUN, context, words, remedy)
    }

    pub fn ask_within(&self, longest: Duration, context: &Context, words: &[&str], remedy: &str) -> Result<String> {
        let limit = context.longest_wait().min(longest);
        let error = match self.run(words, Wait::new(context.watch, limit).with_grace(GRACE_TO_FINISH)) {
            Ok(answer) => return Ok(answer.output),
            Err(error) => error,
        };
        let refusal = match GaveUp::behind(&error) {
            Some(GaveUp::Interrupted) => return Err(error),
            Some(GaveUp::TimedOut(_)) if limit < longest => {
                Refusal::failed(format!("{error:#}; it hangs, or needs a longer --time")).with_remedy(remedy)
            }
            _ if error.is::<Crash>() => Refusal::failed(error.to_string()),
            _ => Refusal::unavailable(format!("{error:#}"), unless_full(context.run_dir, remedy)),
        };
        Err(refusal.into())
    }

    pub fn version(&self, context: &Context) -> Result<String> {
        let answer = self.ask(context, &["--version"], "install it again")?;
        Ok(answer.lines().next().unwrap_or_default().to_owned())
    }

    /// Runs a step of cleaning up, which goes on for a while after a request to stop.
    pub fn tidy(&self, watch: &dyn Watch, words: &[&str]) -> Result<String> {
        let answer = self.run(words, Wait::new(watch, LONGEST_RUN).with_grace(GRACE_TO_CLEAN_UP))?;
        Ok(answer.output)
    }

    /// For help texts, which a program may write to either stream.
    pub fn help(&self, watch: &dyn Watch, words: &[&str]) -> Option<String> {
        let answer = self.run(words, Wait::new(watch, LONGEST_RUN)).ok()?;
        Some(answer.output + &answer.errors)
    }

    fn run(&self, words: &[&str], wait: Wait) -> Result<Answer> {
        let call = format!("`{} {}`", self.name, words[0]);
        // Files, since a daemon that the program leaves behind would hold a pipe open.
        let output = memory_file()?;
        let errors = memory_file()?;
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).args(words).envs(self.environment.iter().cloned()).process_group(0);
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(errors.try_clone()?);
        let child = command.spawn().with_context(|| format!("cannot run {call}"))?;
        let status = wait_or_kill(child, wait).context(call.clone())?;

        let answer = Answer { output: contents(output)?, errors: contents(errors)? };
        if status.success() {
            return Ok(answer);
        }
        let last_words = quote(answer.errors.as_bytes());
        if exit::is_ordinary_error(status) {
            bail!("{call} failed: {last_words}");
        }
        let separator = if last_words.is_empty() { "" } else { ": " };
        Err(Crash(format!("{call} crashed ({status}){separator}{last_words}")).into())
    }
}

fn wait_or_kill(mut child: Child, mut wait: Wait) -> Result<ExitStatus> {
    loop {
        if let Some(status) = child.wait_timeout(STOP_CHECK)? {
            return Ok(status);
        }
        if let Err(gave_up) = wait.check() {
            killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL)?;
            // One that is stuck in the kernel outlives even that signal.
            child.wait_timeout(Duration::from_secs(1))?;
            return Err(gave_up.into());
        }
    }
}

fn memory_file() -> io::Result<File> {
    Ok(memfd_create("output", MFdFlags::MFD_CLOEXEC)?.into())
}

fn contents(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(LONGEST_ANSWER).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}
