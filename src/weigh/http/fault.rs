//! Why a request got no answer, in words that hold no URL.

use std::error::Error;

use anyhow::anyhow;

pub(super) enum Fault {
    /// No connection was made, which may pass.
    Unreachable(anyhow::Error),
    /// The connection ended before an answer, which may pass.
    BrokeOff(anyhow::Error),
    /// Another try would end the same way.
    Lasting(anyhow::Error),
}

impl Fault {
    /// `place` is the host, with the proxy that leads to it.
    pub(super) fn of(error: &reqwest::Error, place: &str) -> Self {
        let cause = root_cause(error);
        if error.is_connect() && cause.contains("certificate") {
            return Self::Lasting(anyhow!("cannot trust {place}: {cause}; name a private authority with --ca-file"));
        }
        let message = anyhow!("cannot reach {place}: {cause}");
        if error.is_connect() { Self::Unreachable(message) } else { Self::BrokeOff(message) }
    }

    pub(super) fn into_error(self) -> anyhow::Error {
        match self {
            Self::Unreachable(error) | Self::BrokeOff(error) | Self::Lasting(error) => error,
        }
    }
}

impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        Self::Lasting(error)
    }
}

/// The innermost error, which says the most and holds no URL.
pub(super) fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
