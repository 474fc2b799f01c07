//! An install with its base: the plan, and the system on which it was made.

use anyhow::Result;
use foldhash::HashMap;

use super::given::Given;
use super::host;
use crate::Watch;
use crate::record::{Base, Bytes, Field, Gap, Package, Parcel, ParcelKind, Weight};
use crate::weigh::install::{Beneath, MinimalBase};
use crate::weigh::options::Options;

pub(super) fn apply(
    given: Option<&Given>,
    beneath: &Beneath,
    options: &Options,
    watch: &dyn Watch,
    parcel: &mut Parcel,
) -> Result<()> {
    let base = match (given, &beneath.minimal) {
        (Some(given), _) => Some(of_given(&given.parcel, parcel)),
        (None, Some(minimal)) => Some(of_minimal(minimal)),
        (None, None) if host::is_base_of(parcel) && !options.wire_only => host::base(watch)?,
        (None, None) => None,
    };
    let Some(base) = base else {
        let reason = match parcel.kind {
            ParcelKind::Pkg => "FreeBSD's base system was not weighed; --base rootfs:base.txz names it",
            _ => "the repository has no minimal system, so this is planned into an empty root; --base names a base",
        };
        parcel.gaps.extend([Field::Base, Field::WithBase].map(|field| Gap::absent(field, reason)));
        return Ok(());
    };

    // An upgrade is downloaded beside the package that it replaces, but is installed in its place.
    let (own, plan) = (base.weight, parcel.weight());
    let in_base = given.iter().flat_map(|given| given.parcel.package_items());
    let measured: HashMap<_, _> = in_base.map(|package| (&package.name, package.installed_bytes)).collect();
    // The base's own size was measured, and its manager's figure may count files that it lacks.
    let size_of = |package: &Package| measured.get(&package.name).copied().flatten().or(package.installed_bytes);
    let displaced_bytes: Option<Bytes> = beneath.displaced.iter().map(size_of).sum();
    let installed = || Some(Bytes(own.installed_bytes?.0.saturating_sub(displaced_bytes?.0)) + plan.installed_bytes?);
    let packages = || Some(own.packages?.saturating_sub(beneath.displaced.len() as u64) + plan.packages?);
    let with_base = Weight {
        download_bytes: own.download_bytes.zip(plan.download_bytes).map(|(base, plan)| base + plan),
        installed_bytes: installed(),
        packages: packages(),
    };
    let unknown = [
        with_base.download_bytes.is_none().then_some("download"),
        with_base.installed_bytes.is_none().then_some("installed size"),
        with_base.packages.is_none().then_some("count of packages"),
    ];
    let unknown = Vec::from_iter(unknown.into_iter().flatten()).join(" or ");
    if !unknown.is_empty() {
        parcel.gaps.push(Gap::absent(Field::WithBase, format!("no {unknown} is known for it together with its base")));
    }
    parcel.base = Some(base);
    parcel.with_base = Some(with_base);
    Ok(())
}

fn of_given(base: &Parcel, parcel: &mut Parcel) -> Base {
    if base.lack_of_compression().is_some() {
        parcel.gaps.push(Gap::uncompressed_base());
    }
    if let (Some(own), Some(other)) = (&parcel.platform, &base.platform)
        && !own.split('/').take(2).eq(other.split('/').take(2))
    {
        parcel.gaps.push(Gap::note(Field::Base, format!("it is planned for {own}, but its base is for {other}")));
    }
    Base { name: base.name.clone(), inferred: false, layers: None, weight: base.weight() }
}

fn of_minimal(minimal: &MinimalBase) -> Base {
    let MinimalBase { download_bytes, installed_bytes, packages, .. } = *minimal;
    let weight = Weight { download_bytes, installed_bytes, packages: Some(packages) };
    Base { name: minimal.name.clone(), inferred: true, layers: None, weight }
}
