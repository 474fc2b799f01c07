//! Parcels side by side, each figure against the same figure.

use super::collect::{distinct, grouped};
use super::unlike;
use crate::compare::Quantity;
use crate::record::{GapKind, Parcel};
use crate::render::chart::{Chart, ChartRow, Ink};
use crate::render::document::{Depth, Row, Section, Table, Tone, cell, figures, row, words};
use crate::render::number;
use crate::render::report::Report;
use crate::render::text::{join, list, list_some};

/// The least and the most that any parcel has of one quantity.
#[derive(Clone, Copy)]
struct Range {
    least: u64,
    most: u64,
}

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let weighed = report.weighed().into_iter();
    let weighed: Vec<_> = weighed.map(|(record, parcel)| (report.name(record, &parcel.name), parcel)).collect();
    let mut section = Section::new("Parcels", Depth::Main);
    let mut rows = Vec::new();
    for quantity in Quantity::OF_PARCELS {
        let known = weighed.iter().filter_map(|(_, parcel)| quantity.of(parcel).ok());
        let (Some(least), Some(most)) = (known.clone().min(), known.max()) else { continue };
        let mut bars = Vec::new();
        for (name, parcel) in &weighed {
            let (row, bar) = entry(name, parcel, quantity, Range { least, most });
            rows.push(row.under(quantity.name()));
            bars.push(bar);
        }
        section.charts.push(chart(report, quantity, bars));
    }
    section.tables.push(Table::new([words("parcel"), figures("total"), figures("ratio"), figures("needed")], rows));
    if weighed.len() == 1 {
        section.depth = Depth::More;
        // A single bar says nothing unless it is split.
        section.charts.retain(|chart| !chart.legend.is_empty());
    } else {
        section.notes = absences(&weighed);
    }
    vec![section]
}

/// One parcel's figure, set against those of all the parcels.
fn entry(name: &str, parcel: &Parcel, quantity: Quantity, range: Range) -> (Row, ChartRow) {
    const ABSENT: &str = "no figure";
    let Ok(figure) = quantity.of(parcel) else {
        return (row([name, ABSENT]).toned(Tone::Muted), ChartRow::bar(name, ABSENT.to_owned(), []));
    };
    let show = |figure: u64| number::plain(figure as f64, quantity.unit());
    let total = show(figure);
    let ratio = number::multiple(figure, range.least);
    let needed = needed_part(parcel, quantity).map(|needed| needed.min(figure));
    let solid = needed.unwrap_or(figure) as f64;
    let faint = needed.map_or(0, |needed| figure - needed) as f64;

    let bar = match (needed, &ratio) {
        (Some(needed), _) => {
            ChartRow::bar(name, format!("{} of {total}", show(needed)), [(Ink::Main, solid), (Ink::Rest, faint)])
        }
        (None, Some(ratio)) => ChartRow::bar(name, format!("{total} ({ratio})"), [(Ink::Neutral, solid)]),
        (None, None) => ChartRow::bar(name, total.clone(), [(Ink::Neutral, solid)]),
    };
    let others_have_ratios = number::multiple(range.most, range.least).is_some();
    let ratio = ratio.unwrap_or(if others_have_ratios { "1×".to_owned() } else { String::new() });
    let row = row([name.to_owned(), total, ratio, cell(needed, show)]);
    (row.with_bar([solid, faint], range.most as f64), bar)
}

/// The part of a figure that the entrypoint needs.
fn needed_part(parcel: &Parcel, quantity: Quantity) -> Option<u64> {
    let needed = parcel.needed.as_ref()?;
    match quantity {
        Quantity::Installed => Some(needed.bytes.0),
        Quantity::Packages => needed.packages,
        _ => None,
    }
}

fn chart(report: &Report, quantity: Quantity, bars: Vec<ChartRow>) -> Chart {
    let (title, meaning) = match quantity {
        Quantity::Download => ("Download", "Layers or package archives as they are stored, with nothing cached."),
        Quantity::Installed => ("Installed", "Regular files once unpacked."),
        Quantity::Packages => {
            ("Packages", "By each system's own package database; systems split packages differently.")
        }
        _ => ("Executables", "Files in the six bin and sbin directories."),
    };
    let conditions = join([Some(meaning.to_owned()), unlike::caption(report)], " ");
    let legend = [(Ink::Main, "needed, at least"), (Ink::Rest, "the rest"), (Ink::Neutral, "not split")];
    let mut chart = Chart::of_bars(title, conditions, bars).with_legend(&legend);
    if chart.legend.iter().all(|(ink, _)| *ink == Ink::Neutral) {
        chart.legend.clear();
    }
    chart
}

/// Why a figure is missing. Failures are among the limits already.
pub(super) fn absences(weighed: &[(String, &Parcel)]) -> Vec<String> {
    let mut missing = Vec::new();
    for (name, parcel) in weighed {
        for quantity in Quantity::OF_PARCELS {
            let Err(reason) = quantity.of(parcel) else { continue };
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
