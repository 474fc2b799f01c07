//! The packages that were added to a parcel, removed from it or changed.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::record::{Bytes, Package};

#[derive(Debug, Serialize)]
pub(crate) struct PackageChange {
    pub parcel: String,
    pub name: String,
    /// `None` for a package that was added.
    pub old_version: Option<String>,
    /// `None` for one that was removed.
    pub new_version: Option<String>,
    pub growth_bytes: Option<i128>,
}

/// One name can be installed in several versions or for several architectures.
#[derive(Default)]
struct Namesakes<'a> {
    old: Vec<&'a Package>,
    new: Vec<&'a Package>,
}

pub(super) fn package_changes(parcel: &str, old: &[Package], new: &[Package]) -> Vec<PackageChange> {
    let mut by_name: BTreeMap<&str, Namesakes> = BTreeMap::new();
    for package in old {
        by_name.entry(&package.name).or_default().old.push(package);
    }
    for package in new {
        by_name.entry(&package.name).or_default().new.push(package);
    }

    let mut changes = Vec::new();
    for (name, Namesakes { old, new }) in by_name {
        let has_several = old.len() > 1 || new.len() > 1;
        let old_version = versions(&old, has_several);
        let new_version = versions(&new, has_several);
        let is_in_both = !old.is_empty() && !new.is_empty();
        let lacks_a_version = old.iter().chain(&new).any(|package| package.version.is_empty());
        if old_version == new_version || (is_in_both && lacks_a_version) {
            continue;
        }
        let growth_bytes = size(&new).zip(size(&old)).map(|(new, old)| new - old);
        let (parcel, name) = (parcel.to_owned(), name.to_owned());
        changes.push(PackageChange { parcel, name, old_version, new_version, growth_bytes });
    }
    changes
}

fn versions(packages: &[&Package], with_arch: bool) -> Option<String> {
    let version = |package: &&Package| match &package.arch {
        Some(arch) if with_arch => format!("{} ({arch})", package.version),
        _ => package.version.clone(),
    };
    let versions: BTreeSet<String> = packages.iter().map(version).collect();
    (!versions.is_empty()).then(|| Vec::from_iter(versions).join(", "))
}

fn size(packages: &[&Package]) -> Option<i128> {
    let total: Option<Bytes> = packages.iter().map(|package| package.installed_bytes).sum();
    total.map(|bytes| bytes.0.into())
}
