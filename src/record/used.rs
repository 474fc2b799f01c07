//! What a service was seen to use.

use serde::{Deserialize, Serialize};

use super::units::Bytes;

/// The part of a parcel that its service touched under the load that was sent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Used {
    /// Regular files touched.
    pub files: u64,
    /// Their size.
    pub bytes: Bytes,
    /// Packages that own them.
    pub packages: Option<u64>,
    /// The files, symlinks and directories touched, each by a path that passes through no symlink.
    pub paths: Vec<String>,
    /// An image of these paths and of `--keep` has been served, and gave the same statuses, and the same bodies wherever
    /// the original's repeat. It is false too where the load had no answers to compare.
    pub proven: bool,
    /// That image, where `--slim` has written it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slim: Option<SlimImage>,
}

/// An image of what a service used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SlimImage {
    /// The directory of its OCI layout, in which it is tagged `latest`.
    pub path: String,
    /// Its manifest's digest.
    pub digest: String,
    /// Its one layer, as stored.
    pub download_bytes: Bytes,
    /// Its regular files, with hard links once.
    pub installed_bytes: Bytes,
    /// The packages that its database lists.
    pub packages: Option<u64>,
    /// The paths that `--keep` added.
    #[serde(default)]
    pub kept: Vec<String>,
    /// It is proven, and the body of every answer was the original's too.
    pub same_bodies: bool,
    /// The answers whose statuses were compared with the original's, and were the same.
    pub compared_statuses: Option<u64>,
    /// Those of them whose bodies were the same. The others' change from one run of the original to the next.
    pub compared_bodies: Option<u64>,
}
