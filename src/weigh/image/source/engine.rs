//! An image in the local store of Docker or Podman. The engine's own `save` streams it into the archive reader.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::OwnedFd;
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::{Context, Result, anyhow};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use wait_timeout::ChildExt;

use super::archive::{Archive, Empty};
use super::registry::Reference;
use super::request::Request;
use crate::sys::wait::GRACE_TO_FINISH;

const SHORTEST_ID: usize = 12;
/// Of what an engine says when it fails.
const MOST_WORDS_READ: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Engine {
    Docker,
    Podman,
}

#[derive(Debug, PartialEq)]
pub(crate) struct StoredImage {
    engine: Engine,
    /// An id, or a name with its tag or digest. It cannot pass for an option.
    name: String,
}

impl StoredImage {
    pub(crate) fn new(engine: Engine, name: &str) -> Result<Self> {
        let digits = name.strip_prefix("sha256:").unwrap_or(name);
        let is_id = digits.len() >= SHORTEST_ID && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !is_id {
            name.parse::<Reference>()?;
        }
        // Without a tag, Docker would save every image of that name.
        let is_exact = is_id || name.rsplit('/').next().is_some_and(|last| last.contains([':', '@']));
        Ok(Self { engine, name: if is_exact { name.to_owned() } else { format!("{name}:latest") } })
    }

    pub(super) fn read(&self, request: &Request) -> Result<Archive> {
        let program = match self.engine {
            Engine::Docker => "docker",
            Engine::Podman => "podman",
        };
        // A file, because a full pipe would hold up the engine.
        let mut complaints = tempfile::tempfile().context("cannot make a temporary file")?;
        let mut command = Command::new(program);
        command.args(["image", "save", "--", &self.name]);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(complaints.try_clone()?);
        let mut child = command.spawn().with_context(|| format!("cannot run {program}, which reads that store"))?;
        let stream = File::from(OwnedFd::from(child.stdout.take().expect("it was piped")));

        let archive = Archive::read(stream, request);
        let status = end(&mut child, request.watch.stop_requested())?;
        let words = last_words(&mut complaints)?;
        let failure = format!("{program} could not save it ({status}): {words:.400}");
        match archive {
            _ if status.code().is_none_or(|code| code == 0) => archive,
            // Either side may have failed first, and so cut the other off.
            Err(error) if !error.is::<Empty>() => Err(anyhow!("{error:#}; {failure}")),
            _ => Err(anyhow!(failure)),
        }
    }
}

/// Lets the engine remove its temporary files before it is killed.
fn end(child: &mut Child, is_urgent: bool) -> io::Result<ExitStatus> {
    if !is_urgent && let Some(status) = child.wait_timeout(GRACE_TO_FINISH)? {
        return Ok(status);
    }
    kill(Pid::from_raw(child.id() as i32), Signal::SIGTERM)?;
    if child.wait_timeout(GRACE_TO_FINISH)?.is_none() {
        child.kill()?;
    }
    child.wait()
}

fn last_words(complaints: &mut File) -> io::Result<String> {
    let start = complaints.metadata()?.len().saturating_sub(MOST_WORDS_READ);
    complaints.seek(io::SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    complaints.take(MOST_WORDS_READ).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().lines().last().unwrap_or("it gave no reason").to_owned())
}
