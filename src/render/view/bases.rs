//! What each parcel really is, and what it stands on.

use crate::compare::{common_program, shorten};
use crate::record::{Base, Bytes, Field, Gap, Package, Parcel, ParcelKind, PlannedAs};
use crate::render::document::{Depth, Section, fact};
use crate::render::number;
use crate::render::report::{Report, Weighed, parcels_of};
use crate::render::text::{clip, counted, join, list_some};

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let weighed = report.weighed();
    if weighed.len() < 2 {
        return Vec::new();
    }
    let program = common_program(&parcels_of(&weighed));
    let mut section = Section::new("What each one is", Depth::Main);
    for Weighed { name, parcel, .. } in &weighed {
        section.facts.push(fact(
            name,
            join([Some(identity(parcel)), requested(parcel, program.as_deref()), rules(parcel)], "; "),
        ));
        section.facts.extend(base(parcel).map(|base| fact(name, format!("Base: {base}"))));
        section.facts.extend(steps_above_base(parcel).map(|steps| fact(name, format!("Above that: {steps}"))));
        section.facts.extend(beside_plan(parcel).map(|more| fact(name, format!("Not counted: {more}"))));
    }
    vec![section]
}

pub(super) fn identity(parcel: &Parcel) -> String {
    const SHORT_DIGEST: usize = "sha256:".len() + 12;
    let kind = match parcel.kind {
        ParcelKind::Image => "an image",
        ParcelKind::Pkg => "what pkg would install",
        ParcelKind::Apt => "what apt would install",
        ParcelKind::Apk => "what apk would install",
        ParcelKind::Dir => "a root directory",
        ParcelKind::Rootfs => "a tar of a root directory",
    };
    let abi = parcel.repository.as_ref().and_then(|repository| repository.abi.clone());
    let digest = parcel.digest.as_ref().map(|digest| digest.chars().take(SHORT_DIGEST).collect());
    join([Some(kind.to_owned()), abi.or(parcel.platform.clone()), digest], ", ")
}

/// The packages that an install asks for, or the one that is named after the program of the comparison.
fn requested(parcel: &Parcel, program: Option<&str>) -> Option<String> {
    let is_asked_for = |package: &&Package| package.requested.unwrap_or(Some(package.name.as_str()) == program);
    let requested = parcel.package_items().iter().filter(is_asked_for);
    let packages = list_some(requested.map(|package| clip(&format!("{} {}", package.name, package.version), 80)), 3);
    (!packages.is_empty()).then_some(packages)
}

/// What an image's build added to its base, which may be much more than the program.
fn steps_above_base(parcel: &Parcel) -> Option<String> {
    let base_layers = usize::try_from(parcel.base.as_ref()?.layers?).ok()?;
    let largest = parcel.layers.iter().skip(base_layers).max_by_key(|layer| layer.download_bytes)?;
    let layers = counted(parcel.layers.len() - base_layers, "layer");
    let step = largest.instruction.as_ref().map(|step| format!("the largest made by {}", clip(step, 200)));
    Some(join([Some(layers), step], ", "))
}

/// The convention by which an install was planned, which decides much of its size.
pub(super) fn rules(parcel: &Parcel) -> Option<String> {
    let PlannedAs { manager, recommends, .. } = parcel.planned_as.as_ref()?;
    let recommends =
        recommends.map(|counted| format!("{} recommended packages", if counted { "with" } else { "without" }));
    Some(join([Some(format!("as {manager} plans it")), recommends], ", "))
}

/// What a package manager downloads before any package.
pub(super) fn beside_plan(parcel: &Parcel) -> Option<String> {
    let indexes: Option<Bytes> = parcel.repositories.iter().map(|repository| repository.index_bytes).sum();
    let indexes = indexes
        .filter(|size| size.0 > 0)
        .map(|size| format!("{} for the list of packages as it is stored", number::bytes(size)));
    let bootstrap = parcel.repositories.iter().find_map(|repository| repository.bootstrap_bytes);
    let bootstrap = bootstrap.map(|size| format!("{} for pkg itself", number::bytes(size)));
    Some(join([indexes, bootstrap], " and ")).filter(|text| !text.is_empty())
}

/// Its base, or why it has none. A record from before there were bases tells neither.
pub(super) fn base(parcel: &Parcel) -> Option<String> {
    let Some(Base { name, inferred, layers, weight }) = &parcel.base else {
        return Gap::on(Field::Base, &parcel.gaps).map(|gap| format!("not known: {}", gap.reason));
    };
    let name = if *inferred { format!("{name} (inferred)") } else { shorten(name, 1) };
    let figures = [
        layers.map(|count| counted(count, "layer")),
        weight.download_bytes.map(|size| format!("{} to download", number::bytes(size))),
        weight.installed_bytes.map(|size| format!("{} installed", number::bytes(size))),
        weight.packages.map(|count| counted(count, "package")),
    ];
    Some(join([Some(name), Some(join(figures, ", "))], ": "))
}
