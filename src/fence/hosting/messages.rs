//! What isoprof and a keeper say to each other.

use std::ffi::OsString;
use std::net::SocketAddrV4;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::fence::wire::{Plan, Proof, Refusal, Step};

/// The one argument that makes this program a keeper.
pub const KEEPER_ARGUMENT: &str = "__keeper";
/// The most sockets that one reply carries.
pub const MOST_SOCKETS: usize = 16;

/// A keeper's first message. It is answered by `Started`.
#[derive(Serialize, Deserialize)]
pub struct Orders {
    /// The instance's own directory.
    pub dir: PathBuf,
    /// The service, or the runtime that starts it.
    pub process: Process,
    /// The fences that the process puts up around itself, in the directory `work_dir`.
    pub steps: Vec<Step>,
    pub work_dir: PathBuf,
    /// The system's own part: namespaces or jails, the root and the network.
    pub enclosure: Plan,
    /// Where the service is to listen.
    pub port: u16,
    pub stop_signal: i32,
    /// How long the service has between that signal and SIGKILL.
    pub grace: Duration,
    /// Where the keeper runs once the service has started.
    pub cpu: Option<usize>,
    /// The file in which the paths that a parcel's service touches are noted.
    pub trace: Option<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Process {
    pub argv: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    /// Those variables are all that it gets. Otherwise it has the caller's too.
    pub has_clean_environment: bool,
    pub cwd: PathBuf,
}

impl Process {
    /// Its variables, each once, for a runtime that passes none of its own on.
    #[cfg(target_os = "linux")]
    pub fn whole_environment(&self) -> std::collections::BTreeMap<OsString, OsString> {
        let callers = std::env::vars_os().filter(|_| !self.has_clean_environment);
        callers.chain(self.environment.iter().cloned()).collect()
    }
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// This many unconnected sockets on the generator's side. Answered by `Sockets`, which they follow.
    Sockets(usize),
    /// Whether the service itself accepts a connection, past any relay. Answered by `Listens`.
    Listens,
    /// Answered by `Running`, or by `Ended`.
    State,
    /// Run this shell command on the generator's side. Answered by `ClientRan`.
    RunClient { script: String, cwd: PathBuf },
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Started(Started),
    Sockets,
    Listens(bool),
    Running { last_output: String },
    Ended(Ending),
    ClientRan(Duration),
    Refused(Refusal),
}

#[derive(Serialize, Deserialize)]
pub struct Started {
    /// Where the generator finds the service.
    pub address: SocketAddrV4,
    pub proof: Proof,
    /// A process that serves the instance and does not descend from the keeper, such as Docker's shim.
    pub outsider: Option<i32>,
    /// The program that carries its network path.
    pub relay: Option<i32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Ending {
    /// As wait(2) gives it. `None` where only an engine knows.
    pub status: Option<i32>,
    pub last_output: String,
}
