//! What it takes to raise a fence, and to keep it.

use super::collect::grouped;
use super::machine;
use crate::compare::{Reading, Unit};
use crate::record::{ColdStart, Daemon, Phase, Record};
use crate::render::chart::{Chart, ChartRow, Ink, largest};
use crate::render::document::{Depth, Section, Table, Tone, cell, figures, row, words};
use crate::render::number;
use crate::render::report::Report;
use crate::render::text::list;

const DEFINITION: &str = "From the request to a ready worker, with warm caches.";

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let starts = by_fence(report);
    if starts.is_empty() {
        return Vec::new();
    }
    let slowest = largest(starts.iter().map(|(_, start)| start.median_ms.0));
    let (mut rows, mut bars) = (Vec::new(), Vec::new());
    for (record, start) in starts {
        let (name, tone, ink) = if start.is_control() {
            let name = record.baseline().map_or("plain process".to_owned(), |name| format!("{name} (baseline)"));
            (report.name(record, &name), Tone::Muted, Ink::Neutral)
        } else {
            (report.name(record, &start.fence), Tone::Plain, Ink::Main)
        };
        let reading = Reading::cold_start(start);
        let interval = number::interval(reading, Unit::Ms).unwrap_or_default();
        let idle_memory = record.shape_of(&start.fence).and_then(|shape| shape.idle_memory_bytes);
        let cells = [name.clone(), number::millis(start.median_ms), interval, cell(idle_memory, number::bytes)];
        rows.push(row(cells).toned(tone).with_bar([reading.value, 0.0], slowest));
        bars.push(ChartRow::bar(name, number::with_interval(reading, Unit::Ms), [(ink, reading.value)]));
    }

    let table = Table::new([words("fence"), figures("median"), figures("95% interval"), figures("idle memory")], rows);
    let conditions = machine::caption(report, &format!("{DEFINITION} Medians, with 95% intervals."));
    let mut section = Section::of_table("Cold start", Depth::Main, table);
    section.charts.push(Chart::of_bars("Time to raise the fence", conditions, bars));
    section.notes = [vec![DEFINITION.to_owned()], phases(report), holdings(report)].concat();
    vec![section]
}

/// With the starts of one fence next to each other, whatever their record.
fn by_fence<'a>(report: &Report<'a>) -> Vec<(&'a Record, &'a ColdStart)> {
    let starts = report.each(Record::cold_starts).into_iter();
    let groups = grouped(starts.map(|(record, start)| (&start.fence, (record, start))));
    groups.into_iter().flat_map(|(_, starts)| starts).collect()
}

/// Only where there is more to it than a worker that starts and stops.
fn phases(report: &Report) -> Vec<String> {
    let describe = |phase: &Phase| {
        let apart = if phase.is_in_median() { "" } else { " (timed apart)" };
        format!("{} {}{apart}", phase.name, number::millis(phase.median_ms))
    };
    let mut notes = Vec::new();
    for (record, start) in report.each(Record::cold_starts) {
        if !start.phases.iter().all(Phase::is_universal) {
            let name = report.name(record, &start.fence);
            notes.push(format!("{name} in phases: {}.", list(start.phases.iter().map(describe))));
        }
    }
    notes
}

fn holdings(report: &Report) -> Vec<String> {
    let describe = |daemon: &Daemon| format!("{} {}", daemon.name, number::bytes(daemon.resident_bytes));
    let mut notes = Vec::new();
    for (record, shape) in report.each(Record::shapes) {
        let name = report.name(record, &shape.fence);
        if !shape.daemons.is_empty() {
            notes.push(format!("{name} also keeps daemons resident: {}.", list(shape.daemons.iter().map(describe))));
        }
        if let Some(size) = shape.clone_bytes {
            notes.push(format!("{name} has a ZFS dataset that takes {}.", number::bytes(size)));
        }
    }
    notes
}
