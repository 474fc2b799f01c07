//! Where one parcel's bytes are.

pub(super) mod used;

use std::cmp::Reverse;

use super::bases::{self, identity};
use super::names::NEEDED_CAVEAT;
use super::parcels::absences;
use super::steps;
use crate::compare::{Basis, FixSizes, Quantity};
use crate::record::{Bytes, Executables, Field, Gap, Layer, Package, Parcel};
use crate::render::chart::{Chart, ChartRow, Ink, largest};
use crate::render::document::{Depth, Fact, Section, Table, cell, fact, figures, row, words};
use crate::render::number;
use crate::render::report::{Report, Weighed};
use crate::render::text::{clip, counted, join, list_some};

/// The rows of a summary. The appendix has them all.
const LARGEST: usize = 7;
const LONGEST_NAME: usize = 80;

/// A layer and its place, counted from 1.
type NumberedLayer<'a> = (usize, &'a Layer);

#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Summary,
    Full,
}

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let weighed = report.weighed();
    let is_alone = weighed.len() == 1;
    let mut sections = Vec::new();
    for Weighed { name, record, parcel } in &weighed {
        let depth = if is_alone && !record.is_timed() { Depth::Main } else { Depth::More };
        let mut summary = summary(name, parcel, depth);
        if is_alone {
            summary.notes.extend(absences(&weighed, Basis::native_to(parcel), Quantity::OF_PARCELS.into_iter()));
        }
        sections.extend(used::section(name, parcel));
        sections.extend([summary, in_full(name, parcel)]);
    }
    sections
}

fn summary(name: &str, parcel: &Parcel, depth: Depth) -> Section {
    let mut layers = numbered(parcel);
    layers.sort_by_key(|(_, layer)| Reverse(layer.download_bytes));
    layers.truncate(LARGEST);
    layers.sort_by_key(|(place, _)| *place);
    let layers_title = title(layers.len(), parcel.layers.len(), "layer");

    let mut packages = by_size(parcel);
    packages.truncate(LARGEST);
    let packages_title = title(packages.len(), parcel.package_items().len(), "package");

    let conditions = format!("{name}: {}.", identity(parcel));
    let is_observed = parcel.used.is_some();
    let caveat = if is_observed { used::USED_CAVEAT } else { NEEDED_CAVEAT };
    let caveat = packages.iter().any(|package| is_wanted(package) == Some(false)).then(|| caveat.to_owned());
    let charts = vec![
        layer_chart(&layers_title, conditions.clone(), &layers),
        package_chart(&packages_title, join([Some(conditions), caveat.clone()], " "), &packages, is_observed),
    ];
    let tables = vec![
        layer_table(&layers, Detail::Summary).under(&layers_title),
        package_table(&packages, Detail::Summary).under(&packages_title),
    ];
    let notes = Vec::from_iter(caveat);
    Section { facts: summary_facts(parcel), charts, tables, notes, ..Section::new(format!("Inside {name}"), depth) }
}

fn title(shown: usize, all: usize, noun: &str) -> String {
    if shown < all { format!("The {shown} largest of {}", counted(all, noun)) } else { counted(all, noun) }
}

fn layer_chart(title: &str, conditions: String, layers: &[NumberedLayer]) -> Chart {
    let bar = |(place, layer): &NumberedLayer| {
        let label = join([Some(format!("{place}.")), Some(instruction(layer, 120))], " ");
        ChartRow::bar(label, number::bytes(layer.download_bytes), [(Ink::Neutral, layer.download_bytes.0 as f64)])
    };
    Chart::of_bars(format!("{title}, by download"), conditions, layers.iter().map(bar))
}

/// By what was observed, where anything was.
fn is_wanted(package: &Package) -> Option<bool> {
    package.used.or(package.needed)
}

fn package_chart(title: &str, conditions: String, packages: &[&Package], is_observed: bool) -> Chart {
    let mut bars = Vec::new();
    for package in packages {
        let Some(size) = package.installed_bytes else { continue };
        let ink = match is_wanted(package) {
            Some(true) => Ink::Main,
            Some(false) => Ink::Rest,
            None => Ink::Neutral,
        };
        bars.push(ChartRow::bar(&package.name, number::bytes(size), [(ink, size.0 as f64)]));
    }
    let legend = if is_observed {
        [(Ink::Main, "the service used it"), (Ink::Rest, "not used under this load")]
    } else {
        [(Ink::Main, "the entrypoint needs it"), (Ink::Rest, "may be needed too")]
    };
    Chart::of_bars(format!("{title}, by installed size"), conditions, bars).with_legend(&legend)
}

fn summary_facts(parcel: &Parcel) -> Vec<Fact> {
    let mut facts = vec![fact("What", identity(parcel))];
    let repositories = parcel.repository.iter().chain(parcel.repositories.iter().skip(1));
    facts.extend(repositories.map(|repository| fact("From", &repository.location)));
    facts.extend(bases::rules(parcel).map(|rules| fact("Plan", rules)));
    facts.extend(bases::beside_plan(parcel).map(|more| fact("Not counted", more)));
    if let Some(place) = &parcel.pulled_from {
        facts.push(fact("From", place));
    }
    facts.extend(bases::base(parcel).map(|base| fact("Base", base)));
    facts.extend(parcel.used.as_ref().map(|used| fact("Used", part_of(parcel, used.files, used.bytes))));
    if let Some(needed) = &parcel.needed {
        facts.push(fact("Needed", format!("at least {}", part_of(parcel, needed.files, needed.bytes))));
    } else if let Some(gap) = Gap::on(Field::Needed, &parcel.gaps)
        && !parcel.kind.is_install()
    {
        facts.push(fact("Needed", format!("not known: {}", gap.reason)));
    }
    if let Some(unowned) = &parcel.unowned {
        facts.push(fact("In no package", part_of(parcel, unowned.files, unowned.bytes)));
    }
    let hidden: Bytes = parcel.layers.iter().filter_map(|layer| layer.hidden_bytes).sum();
    if hidden.0 > 0 {
        facts.push(fact("Hidden", format!("{} that later layers replace or delete", number::bytes(hidden))));
    }
    let privileged = parcel.privileged.iter().flatten().map(|file| &file.path);
    let name = if has_capabilities(parcel) { "Privileged" } else { "Setuid, setgid" };
    facts.push(fact(name, list_some(privileged, 3)));
    if let Some(fix) = FixSizes::of(parcel) {
        facts.push(fact("One fix", format!("in the median package ships {} again", number::bytes(fix.median))));
    }
    facts
}

/// Some of a parcel's files, with their share of it.
fn part_of(parcel: &Parcel, files: u64, size: Bytes) -> String {
    let share = parcel.installed_bytes.and_then(|whole| number::share(size, whole));
    let share = cell(share, |share| format!(" ({share})"));
    format!("{}, {}{share}", counted(files, "file"), number::bytes(size))
}

fn in_full(name: &str, parcel: &Parcel) -> Section {
    let exactly = |size: Bytes| counted(size.0, "byte");
    let executables =
        |all: Executables| format!("{}, and {}", number::count(all.count), counted(all.symlinks, "symlink"));
    let signer = parcel.repository.as_ref().and_then(|repository| repository.signed_by.clone());
    let mut facts = vec![
        fact("name", &parcel.name),
        fact("digest", parcel.digest.clone().unwrap_or_default()),
        fact("download", cell(parcel.download_bytes, exactly)),
        fact("installed", cell(parcel.installed_bytes, exactly)),
        fact("executables", cell(parcel.executables, executables)),
        fact("signed by", signer.unwrap_or_default()),
    ];
    for gap in &parcel.gaps {
        facts.push(fact("gaps", format!("{}: {}", gap.field, gap.reason)));
    }
    let tables = vec![
        layer_table(&numbered(parcel), Detail::Full),
        package_table(&by_size(parcel), Detail::Full),
        file_table(parcel),
    ];
    Section { facts, tables, ..Section::new(format!("All of {name}"), Depth::Appendix) }
}

fn file_table(parcel: &Parcel) -> Table {
    let mut rows = Vec::new();
    rows.extend(parcel.used.iter().flat_map(|used| &used.paths).map(|path| row([path]).under("used")));
    if let Some(needed) = &parcel.needed {
        rows.extend(needed.paths.iter().map(|path| row([path]).under("needed")));
        rows.extend(needed.missing.iter().map(|path| row([path]).under("needed, and not in the parcel")));
    }
    for file in parcel.unowned.iter().flat_map(|unowned| &unowned.largest) {
        rows.push(row([file.path.clone(), number::bytes(file.bytes)]).under("the largest that no package owns"));
    }
    let heading = if has_capabilities(parcel) { "setuid, setgid and capabilities" } else { "setuid and setgid" };
    for file in parcel.privileged.iter().flatten() {
        let setuid = file.setuid.then(|| "setuid".to_owned());
        let setgid = file.setgid.then(|| "setgid".to_owned());
        let privileges = join([setuid, setgid, Some(file.capabilities.join(", "))], ", ");
        rows.push(row([file.path.clone(), privileges]).under(heading));
    }
    Table::new([words("file"), figures("")], rows)
}

fn has_capabilities(parcel: &Parcel) -> bool {
    parcel.privileged.iter().flatten().any(|file| !file.capabilities.is_empty())
}

fn layer_table(layers: &[NumberedLayer], detail: Detail) -> Table {
    let longest_instruction = if detail == Detail::Full { 400 } else { 36 };
    let heaviest = largest(layers.iter().map(|(_, layer)| layer.download_bytes.0 as f64));
    let mut rows = Vec::new();
    for (place, layer) in layers {
        let hidden = layer.hidden_bytes.filter(|hidden| hidden.0 > 0);
        let cells = [
            place.to_string(),
            number::bytes(layer.download_bytes),
            cell(layer.file_bytes, number::bytes),
            cell(hidden, number::bytes),
            instruction(layer, longest_instruction),
        ];
        rows.push(row(cells).with_bar([layer.download_bytes.0 as f64, 0.0], heaviest));
    }
    Table::new([words("#"), figures("download"), figures("files"), figures("hidden"), words("made by")], rows)
}

fn package_table(packages: &[&Package], detail: Detail) -> Table {
    let installed = |package: &Package| package.installed_bytes.map_or(0.0, |size| size.0 as f64);
    let heaviest = largest(packages.iter().map(|package| installed(package)));
    let mut rows = Vec::new();
    for package in packages {
        let version = if detail == Detail::Full { clip(&package.version, LONGEST_NAME) } else { String::new() };
        let reship = package.reship_bytes.filter(|size| Some(*size) != package.download_bytes);
        let yes = |verdict: Option<bool>| if verdict == Some(true) { "yes" } else { "" }.to_owned();
        let row = row([
            clip(&package.name, LONGEST_NAME),
            version,
            cell(package.download_bytes, number::bytes),
            cell(package.installed_bytes, number::bytes),
            cell(reship, number::bytes),
            yes(package.used),
            yes(package.needed),
        ]);
        rows.push(if detail == Detail::Full { row } else { row.with_bar([installed(package), 0.0], heaviest) });
    }
    let columns = [
        words("package"),
        words("version"),
        figures("download"),
        figures("installed"),
        figures("a fix ships"),
        words("used"),
        words("needed"),
    ];
    Table::new(columns, rows)
}

fn numbered(parcel: &Parcel) -> Vec<NumberedLayer<'_>> {
    (1..).zip(&parcel.layers).collect()
}

fn by_size(parcel: &Parcel) -> Vec<&Package> {
    let mut packages = Vec::from_iter(parcel.package_items());
    packages.sort_by_key(|package| Reverse(package.installed_bytes));
    packages
}

/// Without the shell that Docker's builder wraps around every step.
fn instruction(layer: &Layer, limit: usize) -> String {
    clip(&steps::plain(layer.instruction.as_deref().unwrap_or_default()), limit)
}
