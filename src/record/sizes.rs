//! Where a parcel's bytes are.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::units::Bytes;

/// The upper part of a parcel's tree. A file with several names counts under the first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SizeTree {
    /// Large files, and directories with all that is beneath them. A directory's path ends in a slash.
    pub paths: BTreeMap<String, Bytes>,
    /// The directories above that have bytes in a subdirectory which is not listed.
    pub cut: BTreeSet<String>,
    /// For each of the paths, the bytes that no package lists and that are in no cache or `.git`, unless there are none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unclaimed: Option<BTreeMap<String, Bytes>>,
}

impl SizeTree {
    pub(crate) const ROOT: &str = "/";

    /// The directory that holds `path`.
    pub(crate) fn parent(path: &str) -> Option<&str> {
        let slash = path.strip_suffix('/').unwrap_or(path).rfind('/')?;
        Some(&path[..=slash])
    }

    /// The same paths with their unclaimed bytes alone.
    pub(crate) fn of_unclaimed(&self) -> Option<Self> {
        let unclaimed = self.unclaimed.as_ref()?;
        let paths = self.paths.keys().map(|path| (path.clone(), unclaimed.get(path).copied().unwrap_or_default()));
        Some(Self { paths: paths.collect(), cut: self.cut.clone(), unclaimed: None })
    }

    /// For each path, the bytes that are not in a listed path beneath it. `None` if the tree does not add up.
    pub(crate) fn own_bytes(&self) -> Option<BTreeMap<&str, u64>> {
        let mut own: BTreeMap<&str, u64> = self.paths.iter().map(|(path, bytes)| (path.as_str(), bytes.0)).collect();
        for (path, bytes) in self.paths.iter().filter(|(path, _)| *path != Self::ROOT) {
            let rest = own.get_mut(Self::parent(path)?)?;
            *rest = rest.checked_sub(bytes.0)?;
        }
        own.contains_key(Self::ROOT).then_some(own)
    }
}
