//! What every fence implements. A new fence is one file and one entry in its system's `KINDS`.

// No one system has a use for all of it.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unreachable_code))]

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::Watch;
use crate::fence::backend::os;
use crate::fence::measure::inspect::Inspection;
use crate::fence::options::Options;
use crate::fence::worker;
use crate::record::FenceShape;
use crate::sys::scratch::RunDir;

/// What all the fences of one run share.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub options: &'a Options,
    pub watch: &'a dyn Watch,
    pub run_dir: &'a RunDir,
    /// This program's own file, which is also the worker.
    pub program: &'a Path,
    /// The CPU on which both sides run.
    pub cpu: Option<usize>,
    /// When the time runs out, for a run that has a bound.
    pub deadline: Option<Instant>,
    /// The slow fence whose layers are being raised alone.
    pub taking_apart: Option<&'a Inspection>,
}

impl Context<'_> {
    /// The user's own command must see the same files inside as outside.
    pub fn times_a_command(&self) -> bool {
        !self.options.command.is_empty()
    }
}

/// A named sort of fence.
pub struct Backend {
    pub name: &'static str,
    /// Its worker is started by another program. A stack holds at most one such fence.
    pub launches: bool,
    /// Does whatever can be done once for the run. An `unavailable` refusal says that this machine cannot.
    pub prepare: fn(&Context) -> Result<Box<dyn Fence>>,
}

impl PartialEq for Backend {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// A prepared fence, raised afresh for each worker.
pub trait Fence {
    /// Does the host's part of raising the fence, and adds the worker's part to the plan. Timed as cold start.
    fn raise(&mut self, context: &Context, launch: &mut Launch) -> Result<()>;

    /// Records the fence's shape. Called while its first worker is alive and idle.
    fn describe(&self, context: &Context, shape: &mut FenceShape);

    /// Undoes `raise`, even a failed one, once the workers have gone, and may time that as a phase.
    /// What outlives this is removed by the system's `sweep`.
    fn lower(&mut self, _context: &Context, _phases: &mut Phases) -> Result<()> {
        Ok(())
    }

    /// Text in the command lines of processes that serve the worker but do not descend from its launcher.
    fn process_mark(&self) -> Option<String> {
        None
    }
}

/// A fence that the worker puts up around itself, in one step.
pub struct SelfImposed {
    step: os::Step,
    settings: Vec<(&'static str, &'static str)>,
}

impl SelfImposed {
    pub fn of(step: os::Step, settings: &[(&'static str, &'static str)]) -> Result<Box<dyn Fence>> {
        Ok(Box::new(Self { step, settings: settings.to_vec() }))
    }
}

impl Fence for SelfImposed {
    fn raise(&mut self, _: &Context, launch: &mut Launch) -> Result<()> {
        launch.steps.push(self.step.clone());
        Ok(())
    }

    fn describe(&self, _: &Context, shape: &mut FenceShape) {
        self.settings.iter().for_each(|(name, value)| shape.set(name, *value));
    }
}

/// Named steps of one cold start. When a fence names any, `worker ready` is added after them.
pub type Phases = Vec<(&'static str, Duration)>;

/// The plan for starting one worker.
pub struct Launch {
    /// The command to run. A launcher puts its own words in front.
    pub argv: Vec<OsString>,
    /// Variables for the launcher, beside the caller's own.
    pub environment: Vec<(&'static str, OsString)>,
    /// What the worker does to fence itself in and prove it, in order.
    pub steps: Vec<os::Step>,
    /// The CPUs to which the worker keeps, in place of the run's.
    pub cpus: Option<Vec<usize>>,
    /// What the host's worker must do too, to reach the same directory as the same user.
    pub host_steps: Vec<os::Step>,
    /// The host's path of the directory in which both workers get a fresh directory of their own.
    pub work_root: PathBuf,
    /// Who started the worker, and so what can be assumed about it.
    pub launcher: Launcher,
    /// What to suggest when the launcher fails on its first start.
    pub remedy: Option<&'static str>,
    /// The steps of `raise` that the fence timed apart.
    pub phases: Phases,
}

/// What stands between isoprof and a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launcher {
    /// Nothing: the worker is a child process.
    None,
    /// A container runtime, which starts it with an environment of its own.
    Runtime,
    /// A runtime with its own kernel, in which pinning means nothing. The whole runtime is pinned instead.
    Sandbox,
    /// The user's command, which promises nothing: not the scratch directory, not even the machine.
    Wrapper,
}

impl Launcher {
    pub fn is_runtime(self) -> bool {
        matches!(self, Self::Runtime | Self::Sandbox)
    }
}

impl Launch {
    /// A plain worker on the host.
    pub fn plain(context: &Context) -> Self {
        Self {
            argv: vec![context.program.into(), worker::ARGUMENT.into()],
            environment: Vec::new(),
            steps: Vec::new(),
            cpus: None,
            host_steps: Vec::new(),
            work_root: context.run_dir.path().join("work"),
            launcher: Launcher::None,
            remedy: None,
            phases: Vec::new(),
        }
    }

    pub fn prefix(&mut self, words: impl IntoIterator<Item = impl Into<OsString>>) {
        self.argv.splice(..0, words.into_iter().map(Into::into));
    }
}
