//! The machine on which a record was made.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::fence::CONTROL;
use super::gap::Gap;
use super::units::Nanos;

/// The conditions behind a record's figures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Host {
    /// `linux`, `freebsd` or `macos`.
    pub os: String,
    /// The kernel's release.
    pub kernel: Option<String>,
    /// The processor architecture.
    pub arch: String,
    /// The processor's model name.
    pub cpu: Option<String>,
    /// On a processor with several types of core, the type on which the work was timed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub core_type: Option<String>,
    /// Logical processors online.
    pub cpus: Option<u32>,
    /// Whether cores run more than one thread.
    pub smt: Option<bool>,
    /// The kernel's clock source.
    pub clock: Option<String>,
    /// The smallest step seen between two readings of the clock.
    pub clock_resolution_ns: Option<Nanos>,
    /// The hypervisor's name, or `none` on bare metal.
    pub hypervisor: Option<String>,
    /// The processor is emulated in software, so timings describe the emulator.
    pub emulated: bool,
    /// Speculation mitigations, by the kernel's own names and in its own words.
    pub mitigations: BTreeMap<String, String>,
    /// Conditions that spoil a timing.
    pub warnings: Vec<Warning>,
    /// Why a field above is `null`.
    pub gaps: Vec<Gap>,
}

impl Host {
    /// The `hypervisor` of a machine that has none.
    pub(crate) const BARE_METAL: &str = "none";
}

/// A doubt about a number, with what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Warning {
    /// What was seen.
    pub condition: String,
    /// What removes it.
    pub remedy: String,
}

/// Whether this machine can raise a fence, found by raising it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Offer {
    /// The fence's name.
    pub fence: String,
    /// A worker started inside it and proved that it was up.
    pub available: bool,
    /// Why not.
    pub reason: Option<String>,
    /// What would make it available.
    pub remedy: Option<String>,
}

impl Offer {
    pub(crate) fn is_control(&self) -> bool {
        self.fence == CONTROL
    }
}
