//! How one worker is started.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use super::context::Context;
use crate::fence::wire::{Step, WORKER_ARGUMENT};

/// Named steps of one cold start. When a fence names any, `worker ready` is added after them.
pub type Phases = Vec<(&'static str, Duration)>;

/// The plan for starting one worker.
pub struct Launch {
    /// The command to run. A launcher puts its own words in front.
    pub argv: Vec<OsString>,
    /// Variables for the launcher, beside the caller's own.
    pub environment: Vec<(&'static str, OsString)>,
    /// What the worker does to fence itself in and prove it, in order.
    pub steps: Vec<Step>,
    /// What the host's worker must do too, to reach the same directory as the same user.
    pub host_steps: Vec<Step>,
    /// The CPUs to which the worker keeps, in place of the run's.
    pub cpus: Option<Vec<usize>>,
    /// The host's path of the directory in which both workers get a fresh directory of their own.
    pub work_root: PathBuf,
    pub launcher: Launcher,
    /// What to suggest when the launcher fails on its first start.
    pub remedy: Option<&'static str>,
    /// The steps of raising that the fence timed apart.
    pub phases: Phases,
}

impl Launch {
    /// A plain worker on the host.
    pub fn plain(context: &Context) -> Self {
        Self {
            argv: vec![context.program.into(), WORKER_ARGUMENT.into()],
            environment: Vec::new(),
            steps: Vec::new(),
            host_steps: Vec::new(),
            cpus: None,
            work_root: context.work_root(),
            launcher: Launcher::Direct,
            remedy: None,
            phases: Vec::new(),
        }
    }

    /// The host's worker that is timed against this one.
    /// It works on the same file system, so that the file system's cost is not taken for the fence's.
    pub fn for_the_host(&self, context: &Context) -> Self {
        Self { work_root: self.work_root.clone(), steps: self.host_steps.clone(), ..Self::plain(context) }
    }

    pub fn prefix(&mut self, words: impl IntoIterator<Item = impl Into<OsString>>) {
        self.argv.splice(..0, words.into_iter().map(Into::into));
    }
}

/// What stands between isoprof and a worker, and so what can be assumed about the worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launcher {
    /// Nothing: the worker is a child process.
    Direct,
    /// A runtime that shares the host's kernel.
    Runtime,
    /// A runtime with a kernel of its own, such as gVisor.
    RuntimeWithKernel,
    /// The user's command.
    Wrapper,
}

impl Launcher {
    pub fn is_runtime(self) -> bool {
        matches!(self, Self::Runtime | Self::RuntimeWithKernel)
    }

    /// Such a kernel numbers its CPUs for itself, so a worker that pins itself there still runs on any of the host's.
    pub fn has_own_kernel(self) -> bool {
        self == Self::RuntimeWithKernel
    }

    /// The worker starts without the caller's environment.
    pub fn clears_environment(self) -> bool {
        self.is_runtime()
    }

    /// It may keep processes beside the worker, whose memory is part of the fence's cost.
    pub fn keeps_processes(self) -> bool {
        self != Self::Direct
    }

    /// Nothing is known of it. The worker may be another user's, on another machine, or not confined at all.
    pub fn is_unknown(self) -> bool {
        self == Self::Wrapper
    }

    /// The scratch directory may be out of the worker's reach, so it may make one of its own.
    pub fn may_relocate(self) -> bool {
        self.is_unknown()
    }

    /// How long it may take to leave by itself. A runtime has a container to take down.
    pub fn grace(self) -> Duration {
        Duration::from_secs(if self.is_runtime() { 15 } else { 2 })
    }
}
