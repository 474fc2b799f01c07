//! One live worker, as isoprof holds it.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};

use super::connection::Connection;
use super::fault::Fault;
use super::timeouts::Timeouts;
use crate::fence::backend::command_input;
use crate::fence::backend::context::Context;
use crate::fence::backend::launch::Launch;
use crate::fence::wire::{Ready, Refusal, Reply, Request, Setup, UserCommand};
use crate::record::Status;
use crate::sys::scratch;

/// The usual remedy for a fence that cannot be raised, such as running as root, is no help inside a runtime.
const REMEDY_INSIDE_A_RUNTIME: &str = "the runtime does not allow that inside it; measure the two apart, or give the \
                                       runtime its own option, such as --cpus, under --wrap";

pub struct WorkerHandle<'a> {
    pub connection: Connection<'a>,
    pub ready: Ready,
    /// From the request to start it until it said that it was ready.
    pub start_time: Duration,
    /// Declared after `connection`, so that it goes once the worker has.
    _dir: WorkDir,
}

impl<'a> WorkerHandle<'a> {
    pub(super) fn start(
        context: &Context<'a>,
        launch: &Launch,
        start_cpu: Option<usize>,
        timeouts: Timeouts,
    ) -> Result<Self, Fault> {
        let dir = WorkDir::create(&launch.work_root)?;
        let run_cpu = context.cpu.map(|cpu| vec![cpu]);
        let request = Request::Enter(Setup {
            cpus: launch.cpus.clone().or(run_cpu),
            dir: dir.0.clone(),
            may_relocate: launch.launcher.may_relocate(),
            steps: launch.steps.clone(),
            command: user_command(context, launch, start_cpu)?,
        });
        let began = Instant::now();
        let mut connection = Connection::spawn(context, launch)?;
        match connection.call(&request, timeouts.for_reply()) {
            Ok(Reply::Ready(ready)) => Ok(Self { connection, ready, start_time: began.elapsed(), _dir: dir }),
            Ok(_) => Err(Fault::out_of_turn()),
            Err(Fault::Refused(refusal)) if refusal.status == Status::Unavailable && launch.launcher.is_runtime() => {
                Err(Refusal::unavailable(refusal.reason, REMEDY_INSIDE_A_RUNTIME).into())
            }
            Err(fault) => Err(fault),
        }
    }
}

fn user_command(context: &Context, launch: &Launch, start_cpu: Option<usize>) -> Result<Option<UserCommand>> {
    let Some(argv) = &context.job.command else { return Ok(None) };
    let cwd = std::env::current_dir().context("cannot find the working directory")?;
    let environment = launch.launcher.clears_environment().then(|| std::env::vars_os().collect());
    Ok(Some(UserCommand {
        argv: argv.clone(),
        preparation: context.options.prepare.clone(),
        input: command_input::path(context)?,
        cwd,
        run: context.run_dir.name().to_owned(),
        environment,
        start_cpu,
    }))
}

struct WorkDir(PathBuf);

impl WorkDir {
    fn create(parent: &Path) -> Result<Self> {
        let path = parent.join(scratch::random_name(10));
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&path);
        made.with_context(|| format!("cannot make {}", path.display()))?;
        Ok(Self(path))
    }
}

impl Drop for WorkDir {
    fn drop(&mut self) {
        // What stays is removed, or reported, with the run's directory.
        let _ = scratch::remove_tree(&self.0);
    }
}
