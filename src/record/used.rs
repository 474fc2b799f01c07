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
    /// The paths touched.
    pub paths: Vec<String>,
    /// An image of these paths alone has been served, and gave the same answers.
    pub proven: bool,
}
