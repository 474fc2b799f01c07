//! Puts a repository, a plan and a live install into a parcel's record.

use std::collections::BTreeSet;

use super::catalogue::CatalogueEntry;
use super::plan::Plan;
use super::repository::Repository;
use crate::record::{Field, Gap, LiveInstall, Package, Parcel, PlannedAs};
use crate::weigh::install::describe::{self, Provenance, Words};

const WORDS: Words =
    Words { index: "catalogue", download: "pkgsize", installed: "flatsize", installed_is_optional: false };

pub(super) fn repositories(repositories: &[Repository], parcel: &mut Parcel) {
    let provenance = |repository: &Repository| Provenance {
        location: repository.location.to_string(),
        system: repository.system.to_string(),
        signer: repository.signer.clone(),
        digest: repository.digest.clone(),
        index_bytes: repository.stored,
        bootstrap_bytes: repository.catalogue.named("pkg").and_then(|pkg| pkg.download_bytes),
    };
    describe::repositories(&Vec::from_iter(repositories.iter().map(provenance)), "--pkg-keys", parcel);
    parcel.platform = repositories.first().and_then(|repository| repository.system.platform());
}

pub(super) fn plan(plan: &Plan, parcel: &mut Parcel) {
    parcel.planned_as = Some(PlannedAs { manager: "pkg 2.8".into(), recommends: None });
    parcel.gaps.extend(plan.caveats.iter().map(|caveat| Gap::note(Field::Packages, caveat)));
    describe::packages(
        plan.packages.iter().map(|entry| package(entry, plan.is_named(entry))).collect(),
        &WORDS,
        parcel,
    );
    describe::base_changes(&Vec::from_iter(plan.named.iter().map(|entry| entry.name())), &plan.displaced, parcel);
}

fn package(entry: &CatalogueEntry, is_named: bool) -> Package {
    Package {
        name: entry.name().to_owned(),
        version: entry.version().to_owned(),
        manager: "pkg".into(),
        arch: Some(entry.abi.to_string()),
        installed_bytes: entry.installed_bytes,
        download_bytes: entry.download_bytes,
        reship_bytes: entry.download_bytes,
        needed: None,
        used: None,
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
