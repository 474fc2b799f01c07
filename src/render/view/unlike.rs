//! The ways in which parcels that stand side by side are not the same sort of thing.

use super::contents::items;
use super::parcels::{is_weighed, parcels};
use super::{distinct, each};
use crate::record::diff::downloads_differ;
use crate::record::pairing::pair_parcels;
use crate::record::{Parcel, ParcelKind};
use crate::render::Report;
use crate::render::text::list;

/// A diff sets each parcel against its old self. Any other report sets all against all, whatever their record.
pub(super) fn in_report(report: &Report) -> Vec<String> {
    match (report.diff, report.records) {
        (Some(_), [old, new]) => {
            let pairs = pair_parcels(&old.parcels, &new.parcels).into_iter().filter_map(|pair| pair.old.zip(pair.new));
            distinct(pairs.flat_map(|(old, new)| in_make(&[old, new])))
        }
        _ => {
            let weighed =
                Vec::from_iter(each(report, parcels).map(|(_, parcel)| parcel).filter(|parcel| is_weighed(parcel)));
            [in_make(&weighed), in_version(&weighed)].concat()
        }
    }
}

/// A sentence for a chart's caption.
pub(super) fn caption(report: &Report) -> Option<String> {
    Some(in_report(report))
        .filter(|ways| !ways.is_empty())
        .map(|ways| format!("Not like for like: {}.", ways.join("; ")))
}

fn in_make(parcels: &[&Parcel]) -> Vec<String> {
    let has = |kind| parcels.iter().any(|parcel| parcel.kind == kind);
    let mut ways = Vec::new();
    if has(ParcelKind::Pkg) && (has(ParcelKind::Image) || has(ParcelKind::Dir)) {
        let whole = if has(ParcelKind::Image) { "an image" } else { "a root directory" };
        ways.push(format!("{whole} counts its own base system; pkg relies on FreeBSD's, which is not counted"));
    }
    let platforms = distinct(parcels.iter().filter_map(|parcel| parcel.platform.as_deref()));
    let architectures = distinct(platforms.iter().map(|platform| platform.split('/').nth(1)));
    if architectures.len() > 1 || (platforms.len() > 1 && ways.is_empty()) {
        ways.push(format!("the platforms differ: {}", list(platforms)));
    }
    if downloads_differ(parcels) {
        ways.push("the downloads are not compressed alike, so compare installed sizes".to_owned());
    }
    ways
}

/// For the packages that a `pkg:` parcel asks for: by name, by origin, or by name and version.
fn in_version(parcels: &[&Parcel]) -> Vec<String> {
    let asked_for = parcels.iter().filter(|parcel| parcel.kind == ParcelKind::Pkg).flat_map(|parcel| {
        let words = Vec::from_iter(parcel.name.split([':', ',', '/']).skip(1).map(str::trim));
        items(parcel).iter().filter(move |item| {
            words
                .iter()
                .any(|word| word.eq_ignore_ascii_case(&item.name) || *word == format!("{}-{}", item.name, item.version))
        })
    });
    let differing = distinct(asked_for.map(|item| &item.name)).into_iter().filter_map(|name| {
        let holders = parcels.iter().filter_map(|parcel| items(parcel).iter().find(|item| item.name == *name));
        let versions = distinct(holders.map(|package| &package.version));
        (versions.len() > 1).then(|| format!("{name} is at {}", list(versions)))
    });
    differing.collect()
}
