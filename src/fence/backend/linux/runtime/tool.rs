//! A runtime's own program, run for its answers.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail, ensure};
use wait_timeout::ChildExt;

use crate::Watch;
use crate::fence::backend::fence::Context;
use crate::fence::wire::refusal::Refusal;

const PATIENCE: Duration = Duration::from_secs(20);
const LONGEST_ANSWER: u64 = 1 << 20;

/// A program, with the options that every call to it takes.
#[derive(Clone)]
pub struct Tool {
    name: &'static str,
    pub words: Vec<OsString>,
    pub environment: Vec<(&'static str, OsString)>,
}

impl Tool {
    pub fn find(name: &'static str, package: &str) -> Result<Self, Refusal> {
        let missing = |_| Refusal::unavailable(format!("there is no {name} on PATH"), format!("install {package}"));
        Ok(Self { name, words: vec![which::which(name).map_err(missing)?.into()], environment: Vec::new() })
    }

    pub fn with(mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.words.extend(words.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    /// Asks while preparing a fence, which is unavailable if that fails.
    pub fn ask(&self, context: &Context, words: &[&str], remedy: &str) -> Result<String, Refusal> {
        // Half of the time that is left, so that the other fences keep the rest.
        let share = context.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()) / 2);
        let (patience, began) = (share.unwrap_or(PATIENCE).min(PATIENCE), Instant::now());
        self.run(words, patience, context.watch).map(|[output, _]| output).map_err(|error| {
            if patience < PATIENCE && began.elapsed() >= patience {
                let reason = format!("{error:#}; it hangs, or needs a longer --time");
                Refusal { remedy: Some(remedy.to_owned()), ..Refusal::failed(reason) }
            } else {
                Refusal::unavailable(format!("{error:#}"), remedy)
            }
        })
    }

    pub fn version(&self, context: &Context) -> Result<String, Refusal> {
        let answer = self.ask(context, &["--version"], "install it again")?;
        Ok(answer.lines().next().unwrap_or_default().to_owned())
    }

    /// Runs a step of cleaning up, which a request to stop does not cut short.
    pub fn tidy(&self, words: &[&str]) -> Result<String> {
        self.run(words, PATIENCE, &()).map(|[output, _]| output)
    }

    /// For help texts, which a program may write to either stream.
    pub fn help(&self, words: &[&str]) -> Option<String> {
        Some(self.run(words, PATIENCE, &()).ok()?.concat())
    }

    /// Its standard output and its standard error.
    fn run(&self, words: &[&str], patience: Duration, watch: &dyn Watch) -> Result<[String; 2]> {
        let call = format!("`{} {}`", self.name, words[0]);
        // Files, since a daemon that the program leaves behind would hold a pipe open.
        let capture =
            || nix::sys::memfd::memfd_create("output", nix::sys::memfd::MFdFlags::MFD_CLOEXEC).map(File::from);
        let (output, errors) = (capture()?, capture()?);
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).args(words).envs(self.environment.iter().cloned()).process_group(0);
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(errors.try_clone()?);
        let (mut child, began) = (command.spawn().with_context(|| format!("cannot run {call}"))?, Instant::now());
        // Once asked to stop, it gets a moment more, so that it does not leave a daemon with half of a job.
        let allowed = || if watch.stop_requested() { patience.min(Duration::from_secs(3)) } else { patience };
        let status = loop {
            if let Some(status) = child.wait_timeout(Duration::from_millis(50))? {
                break status;
            } else if began.elapsed() > allowed() {
                child.kill()?;
                child.wait()?;
                bail!("{call} gave no answer in {:.1} s", began.elapsed().as_secs_f64());
            }
        };
        let (output, errors) = (contents(output)?, contents(errors)?);
        ensure!(status.success(), "{call} failed: {}", crate::fence::client::connection::quote(errors.as_bytes()));
        Ok([output, errors])
    }
}

fn contents(mut file: File) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(LONGEST_ANSWER).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}
