//! Why a call to a worker got no useful answer.

use std::process::ExitStatus;
use std::time::Duration;
use std::{fmt, io};

use crate::fence::backend::launch::Launch;
use crate::fence::wire::Refusal;
use crate::sys::exit;
use crate::sys::wait::GaveUp;

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// The worker answered, and can go on.
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("{0}")]
    Exited(Exit),
    /// What the worker said cannot be understood or believed.
    #[error("{0}")]
    Garbled(String),
    /// The worker could not be started, or its pipes failed.
    #[error("{0}")]
    Unreachable(String),
    #[error("the fence killed the worker for a forbidden system call")]
    Killed,
    #[error("the worker gave no answer in {:.1} s", .0.as_secs_f64())]
    Silent(Duration),
    #[error("the run was interrupted")]
    Stopped,
}

impl Fault {
    pub fn out_of_turn() -> Self {
        Self::Garbled("the worker's answer does not fit the request".to_owned())
    }

    /// The result of a fence whose very first worker did not come up.
    pub fn at_first_start(&self, launch: &Launch) -> Refusal {
        let reason = self.to_string();
        match launch.remedy {
            Some(remedy) if launch.launcher.is_runtime() && self.is_launcher_declining() => {
                Refusal::unavailable(reason, remedy)
            }
            // A runtime's remedy is for a machine that does not suit it, and is no help after a crash.
            Some(remedy) if !launch.launcher.is_runtime() => Refusal::failed(reason).with_remedy(remedy),
            _ => Refusal::failed(reason),
        }
    }

    /// Whether the launcher gave up with an ordinary error before its worker began, as crun does on hybrid cgroups.
    /// A signal, garbled output or a death after the worker's greeting is a crash instead.
    fn is_launcher_declining(&self) -> bool {
        let Self::Exited(ending) = self else { return false };
        !ending.after_greeting && ending.status.is_some_and(exit::is_ordinary_error)
    }
}

impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        match GaveUp::behind(&error) {
            Some(GaveUp::Interrupted) => Self::Stopped,
            _ => Self::Refused(error.into()),
        }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Unreachable(format!("cannot talk to the worker: {error}"))
    }
}

/// How a worker, or its launcher, ended without an answer.
#[derive(Debug)]
pub struct Exit {
    /// `None` when it closed its output and lived on.
    pub status: Option<ExitStatus>,
    pub after_greeting: bool,
    pub last_words: String,
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.status {
            Some(status) => write!(f, "the worker ended without an answer ({status})")?,
            None => write!(f, "the worker ended without an answer (its output closed)")?,
        }
        if !self.last_words.is_empty() {
            write!(f, ": {}", self.last_words)?;
        }
        Ok(())
    }
}
