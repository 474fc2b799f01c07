//! Whether one package manager planned its installs by the same convention. If not, that decides their difference.

use std::collections::BTreeSet;

use crate::record::{Parcel, ParcelKind};

/// How the plans of one manager differ, if they do.
pub(crate) fn why_planned_differently(parcels: &[&Parcel]) -> Option<&'static str> {
    if varies(parcels, |parcel| parcel.planned_as.as_ref()?.recommends) {
        return Some("only some count recommended packages");
    }
    // A base that was named may be a newer one of the same system, so its name shows nothing.
    let sort_of_base = |parcel: &Parcel| {
        let base = parcel.base.as_ref()?;
        Some((base.inferred, base.weight.packages == Some(0)))
    };
    varies(parcels, sort_of_base).then_some("they are planned on different bases")
}

/// Among the parcels of apt, or of apk, that have the property. A plan of pkg's is the same on any stock base.
fn varies<T: Ord>(parcels: &[&Parcel], property: impl Fn(&Parcel) -> Option<T>) -> bool {
    [ParcelKind::Apt, ParcelKind::Apk].into_iter().any(|kind| {
        let of_the_kind = parcels.iter().filter(|parcel| parcel.kind == kind);
        BTreeSet::from_iter(of_the_kind.filter_map(|parcel| property(parcel))).len() > 1
    })
}
