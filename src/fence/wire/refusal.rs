//! Why a fence or probe gave no number.

use serde::{Deserialize, Serialize};

use crate::record::Status;

/// A result without figures. It travels inside an `anyhow::Error`; any other error counts as `failed`.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{reason}")]
pub struct Refusal {
    pub status: Status,
    pub reason: String,
    pub remedy: Option<String>,
}

impl Refusal {
    pub fn unavailable(reason: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { status: Status::Unavailable, reason: reason.into(), remedy: Some(remedy.into()) }
    }

    pub fn denied(reason: impl Into<String>) -> Self {
        Self { status: Status::Denied, reason: reason.into(), remedy: None }
    }

    pub fn failed(reason: impl Into<String>) -> Self {
        Self { status: Status::Failed, reason: reason.into(), remedy: None }
    }

    /// Its reason, and then its remedy.
    pub fn in_words(&self) -> String {
        self.remedy.as_ref().map_or(self.reason.clone(), |remedy| format!("{}; {remedy}", self.reason))
    }

    pub fn with_remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        let reason = format!("{error:#}");
        match error.downcast::<Self>() {
            Ok(refusal) => Self { reason, ..refusal },
            Err(_) => Self::failed(reason),
        }
    }
}
