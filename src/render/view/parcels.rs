//! Parcels side by side, with their bases and above them. A figure is only set against one that is counted alike.

use super::collect::{distinct, grouped};
use super::contents::used::USED_CAVEAT;
use super::names::NEEDED_CAVEAT;
use super::unlike;
use crate::compare::{Basis, Quantity};
use crate::record::{GapKind, Parcel};
use crate::render::chart::{Chart, ChartRow, Ink};
use crate::render::document::{Depth, Row, Section, Table, Tone, cell, figures, row, words};
use crate::render::number;
use crate::render::report::{Report, Weighed, parcels_of};
use crate::render::text::{join, list, list_some};

/// One quantity of all the parcels, on one basis.
#[derive(Clone, Copy)]
struct Column {
    basis: Basis,
    quantity: Quantity,
    least: u64,
    most: u64,
    has_ratios: bool,
}

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let weighed = report.weighed();
    Basis::BOTH.into_iter().map(|basis| section(&weighed, basis, report)).collect()
}

fn section(weighed: &[Weighed], basis: Basis, report: &Report) -> Section {
    let title = match basis {
        Basis::WithBase => "With the base system: what the first service on a machine costs",
        Basis::AboveBase => "Above the base system: what one more service costs",
    };
    let mut section = Section::new(title, if weighed.len() == 1 { Depth::More } else { Depth::Main });
    let columns = columns(&parcels_of(weighed), basis);
    let mut rows = Vec::new();
    for &column in &columns {
        let (more_rows, bars): (Vec<_>, Vec<_>) = weighed.iter().map(|each| entry(each, column)).unzip();
        rows.extend(more_rows.into_iter().map(|row| row.under(column.quantity.name())));
        section.charts.push(chart(column, bars, weighed, report));
    }
    let headings = [words(""), figures("total"), figures("ratio"), figures("used"), figures("needed")];
    section.tables.push(Table::new(headings, rows));
    if weighed.len() == 1 {
        // A single bar says nothing unless it is split.
        section.charts.retain(|chart| !chart.legend.is_empty());
    } else {
        section.notes = absences(weighed, basis, columns.iter().map(|column| column.quantity));
    }
    if columns.iter().any(|column| column.has_ratios) {
        section.notes.push(RATIO_CONVENTION.to_owned());
    }
    if section.charts.iter().any(|chart| !chart.legend.is_empty()) {
        section.notes.push(Evidence::among(weighed, &columns).caveat());
    }
    section
}

const RATIO_CONVENTION: &str = "A ratio is to the smallest figure that is counted the same way.";

fn columns(parcels: &[&Parcel], basis: Basis) -> Vec<Column> {
    let mut columns = Vec::new();
    for quantity in Quantity::OF_PARCELS {
        let known = parcels.iter().filter_map(|parcel| basis.figure(quantity, parcel).ok());
        let (Some(least), Some(most)) = (known.clone().min(), known.clone().max()) else { continue };
        // Most installs cannot count their executables, and one bar among blanks compares nothing.
        if quantity == Quantity::Executables && known.count() == 1 && parcels.len() > 1 {
            continue;
        }
        let differ = number::multiple(most, least).is_some();
        let has_ratios = differ && basis.allows_ratio(quantity, parcels);
        columns.push(Column { basis, quantity, least, most, has_ratios });
    }
    columns
}

fn entry(Weighed { name, parcel, .. }: &Weighed, column: Column) -> (Row, ChartRow) {
    const ABSENT: &str = "no figure";
    let Ok(figure) = column.basis.figure(column.quantity, parcel) else {
        return (row([name, ABSENT]).toned(Tone::Muted), ChartRow::bar(name, ABSENT.to_owned(), []));
    };
    let show = |figure: u64| number::plain(figure as f64, column.quantity.unit());
    let total = show(figure);
    let ratio = column.has_ratios.then(|| number::multiple(figure, column.least).unwrap_or("1×".to_owned()));
    let needed = needed_part(parcel, column).map(|needed| needed.min(figure));
    let used = used_part(parcel, column).map(|used| used.min(figure));
    let part = used.or(needed);
    let solid = part.unwrap_or(figure) as f64;
    let faint = part.map_or(0, |part| figure - part) as f64;

    let value = join([Some(total.clone()), ratio.as_ref().map(|ratio| format!("({ratio})"))], " ");
    let bar = match part {
        Some(part) => {
            ChartRow::bar(name, format!("{} of {value}", show(part)), [(Ink::Main, solid), (Ink::Rest, faint)])
        }
        None => ChartRow::bar(name, value, [(Ink::Neutral, solid)]),
    };
    let row = row([name.to_owned(), total, ratio.unwrap_or_default(), cell(used, show), cell(needed, show)]);
    (row.with_bar([solid, faint], column.most as f64), bar)
}

/// The part of a figure that the entrypoint needs.
fn needed_part(parcel: &Parcel, column: Column) -> Option<u64> {
    let needed = parcel.needed.as_ref().filter(|_| column.basis == Basis::WithBase)?;
    match column.quantity {
        Quantity::Installed => Some(needed.bytes.0),
        Quantity::Packages => needed.packages,
        _ => None,
    }
}

/// The part of a figure that the service was seen to use.
fn used_part(parcel: &Parcel, column: Column) -> Option<u64> {
    let used = parcel.used.as_ref().filter(|_| column.basis == Basis::native_to(parcel))?;
    match column.quantity {
        Quantity::Installed => Some(used.bytes.0),
        Quantity::Packages => used.packages,
        _ => None,
    }
}

/// By what the bars are split. What was observed is preferred to what was read from the programs.
#[derive(Clone, Copy)]
enum Evidence {
    Needed,
    Used,
    Both,
}

impl Evidence {
    fn among(weighed: &[Weighed], columns: &[Column]) -> Self {
        let bars = || weighed.iter().flat_map(|each| columns.iter().map(|&column| (each.parcel, column)));
        let has_used = bars().any(|(parcel, column)| used_part(parcel, column).is_some());
        let has_needed =
            bars().any(|(parcel, column)| used_part(parcel, column).is_none() && needed_part(parcel, column).is_some());
        match (has_used, has_needed) {
            (false, _) => Self::Needed,
            (true, false) => Self::Used,
            (true, true) => Self::Both,
        }
    }

    fn legend(self) -> [(Ink, &'static str); 3] {
        let (part, rest) = match self {
            Self::Needed => ("needed, at least", "may be needed too"),
            Self::Used => ("used", "not used under this load"),
            Self::Both => ("used if it was served, or else needed", "may be needed too"),
        };
        [(Ink::Main, part), (Ink::Rest, rest), (Ink::Neutral, "not split")]
    }

    fn caveat(self) -> String {
        match self {
            Self::Needed => NEEDED_CAVEAT.to_owned(),
            Self::Used => USED_CAVEAT.to_owned(),
            Self::Both => format!("{USED_CAVEAT} {NEEDED_CAVEAT}"),
        }
    }
}

fn chart(column: Column, bars: Vec<ChartRow>, weighed: &[Weighed], report: &Report) -> Chart {
    let (what, meaning) = match column.quantity {
        Quantity::Download => (
            "Download",
            "Layers or package archives as they are stored, each in its own compression, with nothing cached.",
        ),
        Quantity::Installed => (
            "Installed",
            "Regular files once unpacked. For a planned install it is the index's figure, which in apt's is rounded up and counts directories.",
        ),
        Quantity::Packages => {
            ("Packages", "By each system's own package database; systems split packages differently.")
        }
        _ => ("Executables", "Files in the six bin and sbin directories."),
    };
    let side = if column.basis == Basis::WithBase { "with" } else { "above" };
    let evidence = Evidence::among(weighed, &[column]);
    let legend = evidence.legend();
    let mut chart = Chart::of_bars(format!("{what}, {side} the base"), String::new(), bars).with_legend(&legend);
    if chart.legend.iter().all(|(ink, _)| *ink == Ink::Neutral) {
        chart.legend.clear();
    }
    let sentences = [
        Some(meaning.to_owned()),
        column.has_ratios.then(|| RATIO_CONVENTION.to_owned()),
        inferred_bases(weighed, column),
        unlike::caption(report),
        (!chart.legend.is_empty()).then(|| evidence.caveat()),
    ];
    Chart { conditions: join(sentences, " "), ..chart }
}

/// Names the parcels whose figure in this column rests on a base that the user did not give.
fn inferred_bases(weighed: &[Weighed], column: Column) -> Option<String> {
    let rests_on_inference = |parcel: &Parcel| {
        let depends_on_base = parcel.kind.is_install() || column.basis == Basis::AboveBase;
        let has_figure = column.basis.figure(column.quantity, parcel).is_ok();
        depends_on_base && has_figure && parcel.base.as_ref().is_some_and(|base| base.inferred)
    };
    let names = list_some(weighed.iter().filter(|each| rests_on_inference(each.parcel)).map(|each| &each.name), 3);
    (!names.is_empty()).then(|| format!("The base is inferred for {names}."))
}

/// Why a figure is missing. Failures are among the limits already.
pub(super) fn absences(
    weighed: &[Weighed],
    basis: Basis,
    quantities: impl Iterator<Item = Quantity> + Clone,
) -> Vec<String> {
    let mut missing = Vec::new();
    for Weighed { name, parcel, .. } in weighed {
        for quantity in quantities.clone() {
            let Err(reason) = basis.figure(quantity, parcel) else { continue };
            if quantity.gap_in(parcel).is_none_or(|gap| gap.kind != GapKind::Failed) {
                missing.push((reason, (quantity.name(), name)));
            }
        }
    }
    let mut notes = Vec::new();
    for (reason, missing) in grouped(missing) {
        let (quantities, names): (Vec<_>, Vec<_>) = missing.into_iter().unzip();
        let whose = if weighed.len() == 1 { String::new() } else { format!(" of {}", list_some(distinct(names), 2)) };
        notes.push(format!("No figure for {}{whose}: {reason}.", list(distinct(quantities))));
    }
    notes
}
