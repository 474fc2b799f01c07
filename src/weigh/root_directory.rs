//! Weighs a root directory, such as a jail's.

use std::path::Path;

use anyhow::{Context, Result};

use super::analyze;
use super::analyze::needed::ProcessConfig;
use super::fs::directory::Listing;
use super::fs::tree::Tree;
use super::image::source;
use super::io::confined::Confined;
use crate::Watch;
use crate::record::{Field, Gap, Parcel};

/// A directory that has been listed.
pub(super) struct OpenDirectory {
    pub disk: Confined,
    pub listing: Listing,
}

/// Gives nothing back if it was not listed.
pub(super) fn weigh(
    root: &Path,
    wire_only: bool,
    keep: &[String],
    watch: &dyn Watch,
    parcel: &mut Parcel,
) -> Result<Option<OpenDirectory>> {
    let disk = Confined::open(root).with_context(|| format!("cannot open the directory {}", root.display()))?;
    for field in [Field::DownloadBytes, Field::UnpackMs] {
        parcel.gaps.push(Gap::absent(field, "a directory is not downloaded"));
    }
    for field in [Field::Digest, Field::Platform] {
        parcel.gaps.push(Gap::absent(field, "a directory has no manifest"));
    }
    if source::is_layout(root) {
        let reason = format!("these are the files of a saved image; oci:{} weighs the image itself", root.display());
        parcel.gaps.push(Gap::note(Field::InstalledBytes, reason));
    }
    if wire_only {
        analyze::omit(parcel, "--wire-only reads manifests alone, and a directory has none");
        return Ok(None);
    }

    let listing = Listing::of(&disk, watch)?;
    let tree = Tree::of_root(&listing.entries, Some(&disk), watch)?;
    analyze::tree(&tree, &ProcessConfig::default(), keep, parcel)?;

    if let Some(first) = listing.unreadable.first() {
        withdraw_sizes(parcel, &format!("cannot read {first} ({} unreadable in all)", listing.unreadable.len()));
    }
    if !listing.kernel_mounts.is_empty() {
        let reason = format!("leaves out the kernel's file systems on {}", listing.kernel_mounts.join(", "));
        parcel.gaps.push(Gap::note(Field::InstalledBytes, reason));
    }
    Ok(Some(OpenDirectory { disk, listing }))
}

/// Takes back the figures that would be too small because part of the tree was not seen.
fn withdraw_sizes(parcel: &mut Parcel, reason: &str) {
    parcel.installed_bytes = None;
    parcel.unowned = None;
    parcel.privileged = None;
    analyze::breakdown::withdraw(parcel);
    for package in parcel.packages.iter_mut().flat_map(|packages| &mut packages.items) {
        package.installed_bytes = None;
    }
    for field in [Field::InstalledBytes, Field::Unowned, Field::Privileged] {
        parcel.gaps.push(Gap::failed(field, reason));
    }
}
