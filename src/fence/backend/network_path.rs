//! The ways in which requests can reach a service. Only `serve` has them.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NetworkPath {
    Veth,
    Nat,
    Pasta,
    Slirp,
    Epair,
}

impl NetworkPath {
    pub const ALL: [Self; 5] = [Self::Veth, Self::Nat, Self::Pasta, Self::Slirp, Self::Epair];

    pub fn name(self) -> &'static str {
        match self {
            Self::Veth => "veth",
            Self::Nat => "nat",
            Self::Pasta => "pasta",
            Self::Slirp => "slirp4netns",
            Self::Epair => "epair",
        }
    }

    pub fn from_user(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|path| path.name().eq_ignore_ascii_case(word))
    }

    pub fn is_native(self) -> bool {
        std::env::consts::OS == if self == Self::Epair { "freebsd" } else { "linux" }
    }

    /// A program relays it, and so accepts a connection whether or not the service does.
    pub fn is_relayed(self) -> bool {
        matches!(self, Self::Pasta | Self::Slirp)
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Veth => "a bridge and a veth pair",
            Self::Nat => "a bridge and a veth pair, behind DNAT and connection tracking",
            Self::Pasta => "a port that pasta forwards through its tap device",
            Self::Slirp => "a port that slirp4netns forwards through its tap device",
            Self::Epair => "a bridge and an epair",
        }
    }
}
