//! The pkg repository behind a `pkg:` parcel.

use serde::{Deserialize, Serialize};

/// Where a catalogue came from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Repository {
    /// Its URL, without credentials, or its directory.
    pub location: String,
    /// Such as `FreeBSD:15:amd64`.
    pub abi: Option<String>,
    /// The fingerprint of the trusted key that signed the catalogue.
    pub signed_by: Option<String>,
}
