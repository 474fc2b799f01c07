//! What a real `pkg install` did in a throwaway jail.

use serde::{Deserialize, Serialize};

use super::units::{Bytes, Millis};

/// The result of `--live`. The parcel's own figures are the catalogue's prediction.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct LiveInstall {
    /// The time that pkg took to download the packages, with the catalogue at hand. A directory needs none.
    pub fetch_ms: Option<Millis>,
    /// The time of one `pkg install`, with the catalogue and the packages at hand.
    pub install_ms: Millis,
    /// The package files that pkg fetched, or read from a directory.
    pub download_bytes: Bytes,
    /// What pkg says that the added packages hold.
    pub installed_bytes: Bytes,
    /// The packages added, as `name-version`.
    pub packages: Vec<String>,
    /// Executables added.
    pub executables: u64,
    /// The packages and both sizes are those that the catalogue predicted.
    pub matches_prediction: bool,
    /// Services that the named packages install.
    pub services: Vec<LiveService>,
}

/// A service, started once in the jail.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct LiveService {
    /// The name of its rc script.
    pub name: String,
    /// The time of `service NAME onestart`.
    pub start_ms: Option<Millis>,
    /// Resident memory of the processes that it left running.
    pub resident_bytes: Option<Bytes>,
    /// Why a figure is `null`.
    pub reason: Option<String>,
}
