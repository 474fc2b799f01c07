//! What a caller can ask of a fence run.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use crate::record::Protocol;

/// The choices of `isoprof fence`. The default measures what this machine offers within 30 s.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Fence names, stacks such as `namespaces+seccomp`, or `all`. `control` is always measured.
    pub fences: Vec<String>,
    /// Probe names, or `all`.
    pub probes: Vec<String>,
    /// A bound on the whole run. A published protocol ignores it.
    pub time: Option<Duration>,
    /// How many samples each fence gets, in place of a bound on the time.
    pub pairs: Option<usize>,
    /// A fence, stack or wrapper against which the others are timed, in place of the host.
    pub baseline: Option<String>,
    /// How to time.
    pub protocol: Protocol,
    /// An interval wholly within this many percent of zero is `same`.
    pub margin_pct: f64,
    /// A Docker or Podman profile for the `seccomp` fence and container runtimes.
    pub seccomp_profile: Option<PathBuf>,
    /// A quota for the `cgroup` fence and container runtimes, in percent of one CPU.
    pub cpu_quota_pct: Option<f64>,
    /// Take slow fences apart.
    pub explain: bool,
    /// Fences made of a command prefix, each as a name and the prefix's words.
    pub wraps: Vec<(String, Vec<String>)>,
    /// Where isoprof is on the far side of the wrappers.
    pub worker: Option<PathBuf>,
    /// A program and its arguments, to time as the `command` probe.
    pub command: Vec<OsString>,
    /// A shell command that runs before each run of `command`, on the same side and untimed.
    pub prepare: Option<OsString>,
    /// A file that each run of `command` gets as its standard input.
    pub input: Option<PathBuf>,
    /// How to build the `jail` fence.
    pub jail: JailOptions,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            fences: Vec::new(),
            probes: Vec::new(),
            time: None,
            pairs: None,
            baseline: None,
            protocol: Protocol::default(),
            margin_pct: 1.0,
            seccomp_profile: None,
            cpu_quota_pct: None,
            explain: false,
            wraps: Vec::new(),
            worker: None,
            command: Vec::new(),
            prepare: None,
            input: None,
            jail: JailOptions::default(),
        }
    }
}

/// How to build the `jail` fence on FreeBSD. The default is a throwaway jail of the `minimal` profile.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct JailOptions {
    /// `DATASET[@SNAPSHOT]`, under which the jail's root is made, or from which it is cloned.
    pub zfs: Option<String>,
    /// `minimal`, `service`, `vnet` or `thin`.
    pub profile: Option<String>,
    /// `FILE[:NAME]`: a jail whose kernel parameters a throwaway twin takes.
    pub conf: Option<String>,
    /// The name of a running jail to measure in.
    pub running: Option<String>,
}

/// Why a run could not begin.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The options are wrong.
    #[error("{0}")]
    Usage(String),
    /// The machine lacks something that every fence needs, such as scratch space.
    #[error("{0}")]
    Setup(String),
}

impl Error {
    pub(super) fn setup(error: anyhow::Error) -> Self {
        Self::Setup(format!("{error:#}"))
    }
}
