//! The machine: its processor, clock and mitigations.

use crate::record::Host;

pub(crate) fn describe() -> Host {
    Host { os: std::env::consts::OS.to_owned(), arch: std::env::consts::ARCH.to_owned(), ..Host::default() }
}
