//! The ways in which a command ends.

/// The exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exit {
    Complete = 0,
    Incomplete = 1,
    Usage = 2,
    OverBudget = 3,
}

/// Wrong usage that only shows once the arguments are parsed. Any other error exits 1.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Usage(pub String);
