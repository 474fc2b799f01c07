//! What each parcel really is, and what it stands on.

use crate::compare::shorten;
use crate::record::{Base, Field, Gap, Parcel, ParcelKind};
use crate::render::document::{Depth, Section, fact};
use crate::render::number;
use crate::render::report::{Report, Weighed};
use crate::render::text::{clip, counted, join, list_some};

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let weighed = report.weighed();
    if weighed.len() < 2 {
        return Vec::new();
    }
    let mut section = Section::new("What each one is", Depth::Main);
    for Weighed { name, parcel, .. } in &weighed {
        section.facts.push(fact(name, join([Some(identity(parcel)), requested(parcel)], "; ")));
        section.facts.extend(base(parcel).map(|base| fact(name, format!("Base: {base}"))));
    }
    vec![section]
}

pub(super) fn identity(parcel: &Parcel) -> String {
    const SHORT_DIGEST: usize = "sha256:".len() + 12;
    let kind = match parcel.kind {
        ParcelKind::Image => "an image",
        ParcelKind::Pkg => "what pkg would install",
        ParcelKind::Dir => "a root directory",
        ParcelKind::Rootfs => "a tar of a root directory",
    };
    let abi = parcel.repository.as_ref().and_then(|repository| repository.abi.clone());
    let digest = parcel.digest.as_ref().map(|digest| digest.chars().take(SHORT_DIGEST).collect());
    join([Some(kind.to_owned()), abi.or(parcel.platform.clone()), digest], ", ")
}

/// The packages that an install asks for.
fn requested(parcel: &Parcel) -> Option<String> {
    let requested = parcel.package_items().iter().filter(|package| package.requested == Some(true));
    let packages = list_some(requested.map(|package| clip(&format!("{} {}", package.name, package.version), 80)), 3);
    (!packages.is_empty()).then_some(packages)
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
