//! One worker on the host and one in the fence.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Context as _;

use crate::fence::backend::fence::{Context, Launch, Launcher};
use crate::fence::client::connection::{Connection, Fault};
use crate::fence::wire::message::{Block, Observation, Ready, Reply, Request, Setup, Timing, UserCommand};
use crate::fence::wire::refusal::Refusal;
use crate::record::Status;
use crate::sampling::schedule::Timeouts;
use crate::sys::scratch;

/// An index into anything that is kept for both sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Host = 0,
    Fenced = 1,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Host, Self::Fenced];

    /// Whatever going first is worth, chance gives it to both sides alike.
    pub fn shuffled() -> [Self; 2] {
        if fastrand::bool() { Self::BOTH } else { [Self::Fenced, Self::Host] }
    }
}

pub struct WorkerHandle<'a> {
    pub link: Connection<'a>,
    pub ready: Ready,
    /// From the request to start it until it said that it was ready.
    pub start: Duration,
    /// Declared after `link`, so that it goes once the worker has.
    _dir: WorkDir,
}

struct WorkDir(PathBuf);

impl Drop for WorkDir {
    fn drop(&mut self) {
        // What stays is removed, or reported, with the run's directory.
        let _ = scratch::remove_tree(&self.0);
    }
}

impl<'a> WorkerHandle<'a> {
    fn start(
        context: &Context<'a>,
        launch: &Launch,
        start_cpu: Option<usize>,
        patience: Timeouts,
    ) -> Result<Self, Fault> {
        let path = launch.work_root.join(scratch::random_name(10));
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&path);
        made.with_context(|| format!("cannot make {}", path.display()))?;
        let dir = WorkDir(path);
        let setup = Setup {
            cpus: launch.cpus.clone().or(context.cpu.map(|cpu| vec![cpu])),
            dir: dir.0.clone(),
            may_relocate: launch.launcher == Launcher::Wrapper,
            steps: launch.steps.clone(),
            command: user_command(context, launch, start_cpu)?,
        };
        let began = Instant::now();
        let mut link = Connection::spawn(context, launch)?;
        let reply = link.call(&Request::Enter(setup), patience.for_reply());
        let Reply::Ready(ready) = reply.map_err(|fault| blame_the_runtime(fault, launch))? else {
            return Err(out_of_turn());
        };
        Ok(Self { link, ready, start: began.elapsed(), _dir: dir })
    }
}

/// The usual remedy for a fence that cannot be raised, such as running as root, is no help inside a runtime.
fn blame_the_runtime(fault: Fault, launch: &Launch) -> Fault {
    match fault {
        Fault::Refused(refusal) if refusal.status == Status::Unavailable && launch.launcher.is_runtime() => {
            let remedy = "the runtime does not allow that inside it; measure the two apart, or give the runtime \
                          its own option, such as --cpus, under --wrap";
            Refusal::unavailable(refusal.reason, remedy).into()
        }
        fault => fault,
    }
}

fn user_command(context: &Context, launch: &Launch, start_cpu: Option<usize>) -> anyhow::Result<Option<UserCommand>> {
    if !context.times_a_command() {
        return Ok(None);
    }
    Ok(Some(UserCommand {
        argv: context.options.command.clone(),
        cwd: std::env::current_dir().context("cannot find the working directory")?,
        environment: launch.launcher.is_runtime().then(|| std::env::vars_os().collect()),
        start_cpu,
    }))
}

pub struct WorkerPair<'a> {
    workers: [WorkerHandle<'a>; 2],
    patience: Timeouts,
}

impl<'a> WorkerPair<'a> {
    /// `start_cpu` is where both sides start the user's command.
    pub fn start(
        context: &Context<'a>,
        fenced: &Launch,
        start_cpu: Option<usize>,
        patience: Timeouts,
    ) -> Result<Self, Fault> {
        // The same file system on both sides, so that it is not mistaken for the fence.
        let host =
            Launch { work_root: fenced.work_root.clone(), steps: fenced.host_steps.clone(), ..Launch::plain(context) };
        let start =
            |side| WorkerHandle::start(context, if side == Side::Host { &host } else { fenced }, start_cpu, patience);
        let order = Side::shuffled();
        let mut workers = [start(order[0])?, start(order[1])?];
        if order[0] == Side::Fenced {
            workers.reverse();
        }
        Ok(Self { workers, patience })
    }

    pub fn worker(&self, side: Side) -> &WorkerHandle<'a> {
        &self.workers[side as usize]
    }

    pub fn observe(&mut self, side: Side) -> Result<Observation, Fault> {
        match self.call(side, &Request::Observe, self.patience.for_reply())? {
            Reply::Observed(observation) => Ok(observation),
            _ => Err(out_of_turn()),
        }
    }

    pub fn prepare(&mut self, side: Side, probe: &str) -> Result<(), Fault> {
        match self.call(side, &Request::Prepare(probe.to_owned()), self.patience.for_reply())? {
            Reply::Prepared => Ok(()),
            _ => Err(out_of_turn()),
        }
    }

    pub fn time(&mut self, side: Side, block: Block) -> Result<Timing, Fault> {
        match self.call(side, &Request::Time(block), self.patience.for_work())? {
            Reply::Timed(timing) if timing.operations >= block.operations => Ok(timing),
            _ => Err(out_of_turn()),
        }
    }

    fn call(&mut self, side: Side, request: &Request, patience: Duration) -> Result<Reply, Fault> {
        self.workers[side as usize].link.call(request, patience).map_err(|fault| {
            let Fault::Refused(refusal) = fault else { return fault };
            let (place, status) = match (side, refusal.status) {
                // What the host itself forbids says nothing about the fence.
                (Side::Host, Status::Denied) => ("on the host", Status::Failed),
                (Side::Host, status) => ("on the host", status),
                (Side::Fenced, status) => ("inside the fence", status),
            };
            Refusal { status, reason: format!("{place}: {}", refusal.reason), ..refusal }.into()
        })
    }
}

fn out_of_turn() -> Fault {
    Fault::Broken("the worker's answer does not fit the request".to_owned())
}
