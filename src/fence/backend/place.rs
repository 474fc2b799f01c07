//! Where a worker runs, as a message names it.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Host,
    /// The named fence, which stands in the host's place.
    Baseline(String),
    /// The named fence, which is being measured.
    Fence(String),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Host => f.write_str("on the host"),
            Self::Baseline(name) => write!(f, "in the baseline {name}"),
            Self::Fence(_) => f.write_str("inside the fence"),
        }
    }
}
