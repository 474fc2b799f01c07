//! The bytes that a parcel could do without. Layers are counted from 1.

use serde::{Deserialize, Serialize};

use super::units::Bytes;

/// Files that a layer holds, and that are not in the final tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Hidden {
    /// How many there are.
    pub files: u64,
    /// Their size.
    pub bytes: Bytes,
    /// The largest of them.
    #[serde(default)]
    pub largest: Vec<HiddenFile>,
    /// For each layer, lowest first, the bytes that it hid.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden_by_layer: Vec<Bytes>,
}

/// A file that is downloaded and never seen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct HiddenFile {
    /// The absolute path that it had.
    pub path: String,
    /// Its size.
    pub bytes: Bytes,
    /// The layer that holds it, counted from 1.
    pub added_by: usize,
    /// The layer that took away its last name, counted from 1.
    pub hidden_by: usize,
    /// What that layer did.
    pub fate: Fate,
}

/// How a file came to be hidden.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Fate {
    /// No file took its place.
    Deleted,
    /// Another file took its place.
    Replaced,
    /// The same contents were stored again, as after a `chown` or a `chmod`.
    Rewritten,
}

/// Files of 4 KiB or more in the final tree whose contents equal another's. Hard links are one file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Duplicates {
    /// The copies beyond the first of each.
    pub files: u64,
    /// Their size.
    pub bytes: Bytes,
    /// The contents whose copies take the most.
    #[serde(default)]
    pub largest: Vec<Duplicate>,
}

/// Contents that are stored several times.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Duplicate {
    /// The size of one copy.
    pub bytes: Bytes,
    /// How many copies there are, with the first.
    pub copies: u64,
    /// The first few of them.
    #[serde(default)]
    pub places: Vec<Place>,
}

/// Where a copy is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Place {
    /// Its absolute path.
    pub path: String,
    /// The layer of an image that holds it, counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub added_by: Option<usize>,
}

/// Something to leave out. No byte is in two pieces of advice.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Advice {
    /// Its sort.
    pub kind: AdviceKind,
    /// What it is, such as `pip cache`.
    pub name: String,
    /// The installed bytes that it takes.
    pub bytes: Bytes,
    /// The files that it takes.
    pub files: u64,
    /// The largest of its directories, or for build tools of its packages.
    #[serde(default)]
    pub places: Vec<String>,
    /// The layer of an image that holds most of it, counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub added_by: Option<usize>,
    /// The change to make.
    pub change: String,
}

/// The sorts of advice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AdviceKind {
    /// What a package manager keeps for its next run.
    Cache,
    /// A repository's history.
    VersionControl,
    /// Manuals and the like, without licences.
    Documentation,
    /// The system packages of compilers, linkers and headers.
    BuildTools,
    /// A sort that a later version of isoprof wrote.
    #[serde(other)]
    Other,
}

impl AdviceKind {
    /// No package counts its bytes.
    pub(crate) fn is_outside_packages(self) -> bool {
        matches!(self, Self::Cache | Self::VersionControl)
    }
}
