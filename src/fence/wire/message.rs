//! The requests and their replies.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::fact::Facts;
use super::refusal::Refusal;
use super::step::{Proof, Step};

/// The one argument that makes this program a worker.
pub const WORKER_ARGUMENT: &str = "__worker";
/// A worker's first line is this and its version. A wrapper's banner may come before it.
pub const GREETING: &str = "isoprof worker ";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// How long the user's command has between SIGTERM and SIGKILL.
pub const TIME_TO_TIDY: Duration = Duration::from_secs(5);
/// The period of `--cpu-quota`, which is what Docker and Kubernetes use.
pub const QUOTA_PERIOD: Duration = Duration::from_millis(100);
/// The variable that names the run in that command's environment, so that `isoprof clean` can find its processes.
pub const RUN_VARIABLE: &str = "ISOPROF_RUN";

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Raise the fence and prove it. Answered by `Ready`.
    Enter(Setup),
    /// Answered by `Observed`.
    Observe,
    /// Make the named probe the current one. Answered by `Prepared`.
    Prepare(String),
    /// Run the current probe. Answered by `Timed`.
    Time(Block),
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Ready(Ready),
    Observed(Observation),
    Prepared,
    Timed(Timing),
    Refused(Refusal),
}

#[derive(Serialize, Deserialize)]
pub struct Setup {
    /// The CPUs to keep to.
    pub cpus: Option<Vec<usize>>,
    /// An empty directory for the probes' file.
    pub dir: PathBuf,
    /// The worker may make a directory of its own when `dir` is out of its reach.
    pub may_relocate: bool,
    pub steps: Vec<Step>,
    pub command: Option<UserCommand>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct UserCommand {
    pub argv: Vec<OsString>,
    /// A shell command to run before each run.
    pub preparation: Option<OsString>,
    /// The file that is its standard input.
    pub input: Option<PathBuf>,
    pub cwd: PathBuf,
    /// The value of [`RUN_VARIABLE`].
    pub run: String,
    /// Replaces the worker's environment, where a runtime has cleared it.
    pub environment: Option<Vec<(OsString, OsString)>>,
    /// The CPU from which both sides start it.
    pub start_cpu: Option<usize>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Ready {
    pub proof: Proof,
    pub pinned: bool,
    pub relocated: bool,
    /// As the worker itself knows it.
    pub pid: u32,
    /// What one reading of the clock costs.
    pub clock_reading: Duration,
}

/// What is in force around a worker.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Observation {
    pub facts: Facts,
    /// The same for every process on one running kernel.
    pub boot: Option<String>,
    pub quota: Option<Quota>,
    /// Those on which it may run, in order.
    pub cpus: Option<Vec<usize>>,
}

/// CPU time allowed in each period.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quota {
    pub allowed: Duration,
    pub period: Duration,
}

impl Quota {
    pub fn percent(self) -> f64 {
        100.0 * self.allowed.div_duration_f64(self.period)
    }
}

impl std::fmt::Display for Quota {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:?} of CPU time in every {:?}", self.allowed, self.period)
    }
}

/// Work to time in one piece.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Block {
    /// The worker rounds them up to whole cycles of the probe.
    pub operations: u64,
    /// Run the probe untimed for this long first.
    pub lead_in: Duration,
    /// Repeat the operations until this much time has passed.
    pub at_least: Duration,
}

impl Block {
    pub fn of(operations: u64) -> Self {
        Self { operations, lead_in: Duration::ZERO, at_least: Duration::ZERO }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Timing {
    pub operations: u64,
    pub elapsed: Duration,
    pub usage: Option<Usage>,
}

impl Timing {
    pub fn nanos_each(&self) -> f64 {
        self.elapsed.as_nanos() as f64 / self.operations as f64
    }
}

/// What the last run of the user's command used.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub wall: Duration,
    /// Spent on its preparation, and on ending what it left.
    pub untimed: Duration,
    pub cpu: Duration,
    /// Zero where the kernel took no sample.
    pub peak_bytes: u64,
    /// The wall time of its first run in this worker.
    pub first_run: Duration,
    /// Some of its processes outlasted it, and had to be ended.
    pub left_processes: bool,
}
