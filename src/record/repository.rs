//! The repositories and rules behind an install.

use serde::{Deserialize, Serialize};

use super::units::Bytes;

/// Where an index of packages came from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Repository {
    /// Its URL, without credentials, or its directory. For apt, the suite and components follow.
    pub location: String,
    /// Such as `FreeBSD:15:amd64`, `Debian bookworm amd64` or `x86_64`.
    pub abi: Option<String>,
    /// The fingerprint of the trusted key that signed the index.
    pub signed_by: Option<String>,
    /// The index as stored. The package manager downloads it before any package, and no plan counts it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_bytes: Option<Bytes>,
    /// The package of pkg itself, if this repository has it. A fresh FreeBSD downloads that first, and no plan counts it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bootstrap_bytes: Option<Bytes>,
}

/// The rules by which an install was planned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct PlannedAs {
    /// The package manager whose choices are followed, such as `apt 2.6`.
    pub manager: String,
    /// Whether recommended packages are counted. Only apt has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recommends: Option<bool>,
}
