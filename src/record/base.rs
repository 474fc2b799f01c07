//! The system beneath a parcel, and the parcel's weight with and without it.

use serde::{Deserialize, Serialize};

use super::units::Bytes;

/// The operating system, or the image, on which a parcel stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Base {
    /// The name given to `--base`, or else words for what isoprof took.
    pub name: String,
    /// isoprof chose it, since no `--base` fitted.
    pub inferred: bool,
    /// How many of an image's layers it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layers: Option<u64>,
    /// Its own figures.
    pub weight: Weight,
}

/// The figures by which parcels of every kind can be compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Weight {
    /// What is fetched, as it is stored.
    pub download_bytes: Option<Bytes>,
    /// Regular files once they are unpacked.
    pub installed_bytes: Option<Bytes>,
    /// How many packages there are.
    pub packages: Option<u64>,
}
