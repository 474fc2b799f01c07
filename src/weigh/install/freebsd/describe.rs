//! Puts a repository, a plan and a live install into a parcel's record.

use std::collections::BTreeSet;

use super::catalogue::CatalogueEntry;
use super::plan::Plan;
use super::repository::Repository;
use super::trust::Signer;
use crate::record::{self, Bytes, Field, Gap, LiveInstall, Package, Packages, Parcel};

pub(super) fn repository(repository: &Repository, parcel: &mut Parcel) {
    let signed_by = match &repository.signer {
        Signer::Trusted(fingerprint) => Some(fingerprint.clone()),
        Signer::Unknown(doubt) => {
            parcel
                .gaps
                .push(Gap::note(Field::RepositorySignedBy, format!("{doubt}; --pkg-keys names keys to require")));
            None
        }
    };
    parcel.digest = Some(repository.digest.to_string());
    parcel.platform = repository.system.platform();
    let location = repository.location.to_string();
    parcel.repository = Some(record::Repository { location, abi: Some(repository.system.to_string()), signed_by });
}

pub(super) fn plan(plan: &Plan, parcel: &mut Parcel) {
    match total(plan, "pkgsize", |entry| entry.download_bytes) {
        Ok(bytes) => parcel.download_bytes = Some(bytes),
        Err(reason) => parcel.gaps.push(Gap::failed(Field::DownloadBytes, reason)),
    }
    match total(plan, "flatsize", |entry| entry.installed_bytes) {
        Ok(bytes) => parcel.installed_bytes = Some(bytes),
        Err(reason) => parcel.gaps.push(Gap::failed(Field::InstalledBytes, reason)),
    }
    let items: Vec<_> = plan.packages.iter().map(|entry| package(entry, plan.is_named(entry))).collect();
    parcel.packages = Some(Packages { count: items.len() as u64, items });
    parcel.gaps.extend(plan.caveats.iter().map(|caveat| Gap::note(Field::Packages, caveat)));
    parcel.gaps.push(Gap::absent(Field::Needed, "packages have no entrypoint, and --keep does not apply to them"));
    parcel.gaps.push(Gap::absent(Field::Unowned, "every file comes in a package"));
}

/// The sum of the size that the catalogue calls `key`, or the reason why there is none.
fn total(plan: &Plan, key: &str, size_of: fn(&CatalogueEntry) -> Option<Bytes>) -> Result<Bytes, String> {
    let sizes = plan.packages.iter().map(|entry| size_of(entry).ok_or(entry));
    let sum: Result<Bytes, _> = sizes.sum();
    sum.map_err(|entry| format!("the catalogue gives no {key} for {}", entry.label()))
}

fn package(entry: &CatalogueEntry, is_named: bool) -> Package {
    Package {
        name: entry.name.to_string(),
        version: entry.version.to_string(),
        manager: "pkg".into(),
        arch: Some(entry.abi.to_string()),
        installed_bytes: entry.installed_bytes,
        download_bytes: entry.download_bytes,
        reship_bytes: entry.download_bytes,
        needed: None,
        requested: Some(is_named),
    }
}

/// `parcel` must already hold the prediction.
pub(super) fn live(mut live: LiveInstall, plan: &Plan, parcel: &mut Parcel) {
    let predicted: BTreeSet<_> = plan.packages.iter().map(|entry| entry.label()).collect();
    let same_packages = live.packages.iter().eq(&predicted);
    let same_download = parcel.download_bytes == Some(live.download_bytes);
    let same_size = parcel.installed_bytes == Some(live.installed_bytes);
    live.matches_prediction = same_packages && same_download && same_size;
    parcel.live = Some(live);
}
