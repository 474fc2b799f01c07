//! Where one parcel's bytes are.

use std::cmp::Reverse;

use super::parcels::{absences, is_weighed, parcels};
use super::{cell, each, first_start};
use crate::record::{Bytes, Layer, Package, Parcel, ParcelKind};
use crate::render::chart::{Chart, ChartRow, Ink, largest};
use crate::render::document::{Depth, Fact, Section, Table, fact, figures, row, words};
use crate::render::text::{clip, counted, join, list_some};
use crate::render::{Report, number};

/// The rows of a summary. The appendix has them all.
const LARGEST: usize = 7;

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let weighed: Vec<_> = each(report, parcels).filter(|(_, parcel)| is_weighed(parcel)).collect();
    let sections = weighed.iter().flat_map(|&(record, parcel)| {
        let name = report.name(record, &parcel.name);
        let depth = if weighed.len() == 1 && record.fence.is_none() { Depth::Main } else { Depth::More };
        let notes = if weighed.len() == 1 { absences(&[(name.clone(), parcel)]) } else { Vec::new() };
        [Section { notes, ..summary(&name, parcel, depth) }, in_full(&name, parcel)]
    });
    sections.collect()
}

fn summary(name: &str, parcel: &Parcel, depth: Depth) -> Section {
    let mut layers: Vec<_> = parcel.layers.iter().enumerate().collect();
    layers.sort_by_key(|(_, layer)| Reverse(layer.download_bytes));
    layers.truncate(LARGEST);
    layers.sort_by_key(|(index, _)| *index);
    let mut packages = by_size(parcel);
    packages.truncate(LARGEST);
    let of = |shown: usize, all: usize, noun: &str| match shown < all {
        true => format!("The {shown} largest of {}", counted(all, noun)),
        false => counted(all, noun),
    };
    let layers_title = of(layers.len(), parcel.layers.len(), "layer");
    let packages_title = of(packages.len(), items(parcel).len(), "package");
    let conditions = format!("{name}: {}.", identity(parcel));
    let layer_bars = layers.iter().map(|&(index, layer)| {
        let label = join([Some(format!("{}.", index + 1)), Some(instruction(layer, 120))], " ");
        ChartRow::bar(label, number::bytes(layer.download_bytes), [(Ink::Neutral, layer.download_bytes.0 as f64)])
    });
    let package_bars = packages.iter().filter_map(|package| {
        let ink = package.needed.map_or(Ink::Neutral, |needed| if needed { Ink::Main } else { Ink::Rest });
        package.installed_bytes.map(|size| ChartRow::bar(&package.name, number::bytes(size), [(ink, size.0 as f64)]))
    });
    let charts = vec![
        Chart::of_bars(format!("{layers_title}, by download"), conditions.clone(), layer_bars),
        Chart::of_bars(format!("{packages_title}, by installed size"), conditions, package_bars)
            .with_legend(&[(Ink::Main, "the entrypoint needs it"), (Ink::Rest, "not seen to be needed")]),
    ];
    let mut tables = vec![layer_table(&layers, 36), package_table(&packages, false)];
    for (table, title) in tables.iter_mut().zip([layers_title, packages_title]) {
        table.rows.iter_mut().for_each(|row| row.group.clone_from(&title));
    }
    Section { facts: facts(parcel), charts, tables, ..Section::new(format!("Inside {name}"), depth) }
}

fn in_full(name: &str, parcel: &Parcel) -> Section {
    let exactly = |size: Bytes| counted(size.0, "byte");
    let mut facts = vec![
        fact("digest", cell(parcel.digest.as_ref(), String::clone)),
        fact("download", cell(parcel.download_bytes, exactly)),
        fact("installed", cell(parcel.installed_bytes, exactly)),
        fact(
            "executables",
            cell(parcel.executables, |each| {
                format!("{}, and {}", number::count(each.count), counted(each.symlinks, "symlink"))
            }),
        ),
        fact(
            "signed by",
            cell(parcel.repository.as_ref().and_then(|repository| repository.signed_by.as_ref()), String::clone),
        ),
    ];
    facts.extend(parcel.gaps.iter().map(|gap| fact("gaps", format!("{}: {}", gap.field, gap.reason))));

    let needed = parcel.needed.iter().flat_map(|needed| {
        let reached = needed.paths.iter().map(|path| row([path]).under("needed"));
        reached.chain(needed.missing.iter().map(|path| row([path]).under("needed, and not in the parcel")))
    });
    let unowned = parcel.unowned.iter().flat_map(|unowned| &unowned.largest);
    let unowned = unowned
        .map(|file| row([file.path.clone(), number::bytes(file.bytes)]).under("the largest that no package owns"));
    let heading = if has_capabilities(parcel) { "setuid, setgid and capabilities" } else { "setuid and setgid" };
    let privileged = parcel.privileged.iter().flatten().map(|file| {
        let bits = [file.setuid.then(|| "setuid".to_owned()), file.setgid.then(|| "setgid".to_owned())];
        let privileges: Vec<_> = bits.into_iter().flatten().chain(file.capabilities.iter().cloned()).collect();
        row([file.path.clone(), privileges.join(", ")]).under(heading)
    });
    let tables = vec![
        layer_table(&Vec::from_iter(parcel.layers.iter().enumerate()), 400),
        package_table(&by_size(parcel), true),
        Table::new([words("file"), figures("")], needed.chain(unowned).chain(privileged)),
    ];
    Section { facts, tables, ..Section::new(format!("All of {name}"), Depth::Appendix) }
}

pub(super) fn items(parcel: &Parcel) -> &[Package] {
    parcel.packages.as_ref().map_or(&[], |packages| &packages.items)
}

fn has_capabilities(parcel: &Parcel) -> bool {
    parcel.privileged.iter().flatten().any(|file| !file.capabilities.is_empty())
}

fn by_size(parcel: &Parcel) -> Vec<&Package> {
    let mut packages = Vec::from_iter(items(parcel));
    packages.sort_by_key(|package| Reverse(package.installed_bytes));
    packages
}

fn identity(parcel: &Parcel) -> String {
    const SHORT_DIGEST: usize = "sha256:".len() + 12;
    let kind = match parcel.kind {
        ParcelKind::Image => "an image",
        ParcelKind::Pkg => "packages without the base system",
        ParcelKind::Dir => "a root directory",
    };
    let platform = parcel.repository.as_ref().and_then(|repository| repository.abi.clone()).or(parcel.platform.clone());
    join(
        [
            Some(kind.to_owned()),
            platform,
            parcel.digest.as_ref().map(|digest| digest.chars().take(SHORT_DIGEST).collect()),
        ],
        ", ",
    )
}

fn facts(parcel: &Parcel) -> Vec<Fact> {
    let files = |count: u64, size| {
        let share = parcel.installed_bytes.and_then(|whole| number::share(size, whole));
        format!("{}, {}{}", counted(count, "file"), number::bytes(size), cell(share, |share| format!(" ({share})")))
    };
    let needed = parcel.needed.as_ref().map(|needed| format!("at least {}", files(needed.files, needed.bytes)));
    let why_no_needed = parcel.gaps.iter().find(|gap| gap.field == "needed" && parcel.kind != ParcelKind::Pkg);
    let why_no_needed = why_no_needed.map(|gap| format!("not known: {}", gap.reason));
    let hidden: Bytes = parcel.layers.iter().filter_map(|layer| layer.hidden_bytes).sum();
    let privileged = parcel.privileged.as_ref().filter(|files| !files.is_empty());

    vec![
        fact("What", identity(parcel)),
        fact("From", cell(parcel.repository.as_ref(), |repository| repository.location.clone())),
        fact("Needed", needed.or(why_no_needed).unwrap_or_default()),
        fact("In no package", cell(parcel.unowned.as_ref(), |unowned| files(unowned.files, unowned.bytes))),
        fact(
            "Hidden",
            cell((hidden.0 > 0).then_some(hidden), |size| {
                format!("{} that later layers replace or delete", number::bytes(size))
            }),
        ),
        fact(
            if has_capabilities(parcel) { "Privileged" } else { "Setuid, setgid" },
            cell(privileged, |files| list_some(files.iter().map(|file| &file.path), 3)),
        ),
        fact(
            "One fix",
            cell(first_start::fix_sizes(parcel), |[_, median, _]| {
                format!("in the median package ships {} again", number::bytes(median))
            }),
        ),
    ]
}

/// Without the shell that Docker's builder wraps around every step.
fn instruction(layer: &Layer, limit: usize) -> String {
    let text = layer.instruction.as_deref().unwrap_or_default();
    clip(
        &text.replacen("/bin/sh -c #(nop)", "", 1).replacen("RUN /bin/sh -c ", "RUN ", 1).replace(" # buildkit", ""),
        limit,
    )
}

fn layer_table(layers: &[(usize, &Layer)], longest_instruction: usize) -> Table {
    let heaviest = largest(layers.iter().map(|(_, layer)| layer.download_bytes.0 as f64));
    let rows = layers.iter().map(|&(index, layer)| {
        let sizes = [Some(layer.download_bytes), layer.file_bytes, layer.hidden_bytes.filter(|hidden| hidden.0 > 0)];
        let cells = [(index + 1).to_string()].into_iter().chain(sizes.map(|size| cell(size, number::bytes)));
        row(cells.chain([instruction(layer, longest_instruction)]))
            .with_bar([layer.download_bytes.0 as f64, 0.0], heaviest)
    });
    Table::new([words("#"), figures("download"), figures("files"), figures("hidden"), words("made by")], rows)
}

fn package_table(packages: &[&Package], with_versions: bool) -> Table {
    let installed = |package: &Package| package.installed_bytes.map_or(0.0, |size| size.0 as f64);
    let heaviest = largest(packages.iter().map(|package| installed(package)));
    let rows = packages.iter().map(|package| {
        let version = if with_versions { clip(&package.version, 80) } else { String::new() };
        let reship = package.reship_bytes.filter(|size| Some(*size) != package.download_bytes);
        let sizes = [package.download_bytes, package.installed_bytes, reship].map(|size| cell(size, number::bytes));
        let needed = if package.needed == Some(true) { "yes" } else { "" }.to_owned();
        let row = row([clip(&package.name, 80), version].into_iter().chain(sizes).chain([needed]));
        if with_versions { row } else { row.with_bar([installed(package), 0.0], heaviest) }
    });
    let sizes = ["download", "installed", "a fix ships"].map(figures);
    Table::new([words("package"), words("version")].into_iter().chain(sizes).chain([words("needed")]), rows)
}
