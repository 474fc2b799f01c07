//! The ways in which parcels that stand side by side are not the same sort of thing.

use super::collect::distinct;
use crate::compare::{Basis, downloads_differ, pair_parcels, why_planned_differently};
use crate::record::{Parcel, ParcelKind};
use crate::render::report::{Report, parcels_of};
use crate::render::text::list;

/// A diff sets each parcel against its old self. Any other report sets all against all, whatever their record.
pub(super) fn in_report(report: &Report) -> Vec<String> {
    if let (Some(_), [old, new]) = (report.diff, report.records) {
        let pairs = pair_parcels(&old.parcels, &new.parcels).into_iter().filter_map(|pair| pair.old.zip(pair.new));
        return distinct(
            pairs.flat_map(|(old, new)| in_base_system(&[old, new]).into_iter().chain(in_make(&[old, new]))),
        );
    }
    let weighed = parcels_of(&report.weighed());
    let mut ways = in_make(&weighed);
    if Basis::BOTH.iter().any(|basis| basis.mixes_programs(&weighed)) {
        ways.push("they are not known to ship one program, so no ratio is given across them".to_owned());
    }
    if !downloads_differ(&weighed) && !Basis::WithBase.is_compressed_alike(&weighed) {
        ways.push("the bases are not compressed alike, so compare installed sizes".to_owned());
    }
    ways.extend(in_version(&weighed));
    ways
}

/// A sentence for a chart's caption.
pub(super) fn caption(report: &Report) -> Option<String> {
    let ways = in_report(report);
    (!ways.is_empty()).then(|| format!("Not alike: {}.", ways.join("; ")))
}

fn in_make(parcels: &[&Parcel]) -> Vec<String> {
    let mut ways = Vec::new();
    let platforms = distinct(parcels.iter().filter_map(|parcel| parcel.platform.as_deref()));
    if platforms.len() > 1 {
        ways.push(format!("the platforms differ: {}", list(platforms)));
    }
    ways.extend(why_planned_differently(parcels).map(str::to_owned));
    if downloads_differ(parcels) {
        ways.push("the downloads are not compressed alike, so compare installed sizes".to_owned());
    }
    ways
}

/// A diff compares the top-level figures, whatever they count.
fn in_base_system(parcels: &[&Parcel]) -> Option<String> {
    let base = parcels.iter().find_map(|parcel| parcel.kind.base_system())?;
    if parcels.iter().all(|parcel| parcel.kind.is_install()) {
        return None;
    }
    let has_image = parcels.iter().any(|parcel| parcel.kind == ParcelKind::Image);
    let whole = if has_image { "an image" } else { "a root directory" };
    Some(format!("{whole} counts its own base system; an install relies on {base}'s, which is not counted"))
}

/// For the packages that an install asks for.
fn in_version(parcels: &[&Parcel]) -> Vec<String> {
    let packages = parcels.iter().flat_map(|parcel| parcel.package_items());
    let requested = packages.filter(|package| package.requested == Some(true));
    let mut ways = Vec::new();
    for name in distinct(requested.map(|package| &package.name)) {
        let namesakes =
            parcels.iter().filter_map(|parcel| parcel.package_items().iter().find(|item| item.name == *name));
        let versions = distinct(namesakes.map(|package| &package.version));
        if versions.len() > 1 {
            ways.push(format!("{name} is at {}", list(versions)));
        }
    }
    ways
}
