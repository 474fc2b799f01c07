//! What it takes to raise a fence, and to keep it.

use super::{cell, each, grouped, machine};
use crate::record::{CONTROL, ColdStart, Reading, Record, Unit};
use crate::render::chart::{Chart, ChartRow, Ink, largest};
use crate::render::document::{Depth, Section, Table, Tone, figures, row, words};
use crate::render::text::list;
use crate::render::{Report, number};

const DEFINITION: &str = "From the request to a ready worker, with warm caches.";

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let fences = grouped(each(report, Record::cold_starts).map(|entry| (&entry.1.fence, entry)));
    let starts: Vec<_> = fences.into_iter().flat_map(|(_, starts)| starts).collect();
    if starts.is_empty() {
        return Vec::new();
    }
    let name = |record, start: &ColdStart| {
        report.name(record, if start.fence == CONTROL { "plain process" } else { &start.fence })
    };
    let slowest = largest(starts.iter().map(|(_, start)| start.median_ms.0));
    let rows = starts.iter().map(|&(record, start)| {
        let shape = record.shapes().iter().find(|shape| shape.fence == start.fence);
        let interval = number::interval(Reading::cold_start(start), Unit::Ms).unwrap_or_default();
        let idle = cell(shape.and_then(|shape| shape.idle_memory_bytes), number::bytes);
        row([name(record, start), number::millis(start.median_ms), interval, idle])
            .toned(if start.fence == CONTROL { Tone::Muted } else { Tone::Plain })
            .with_bar([start.median_ms.0, 0.0], slowest)
    });
    let table = Table::new([words("fence"), figures("median"), figures("95% interval"), figures("idle memory")], rows);
    let rows = starts.iter().map(|&(record, start)| {
        let ink = if start.fence == CONTROL { Ink::Neutral } else { Ink::Main };
        let value = number::with_interval(Reading::cold_start(start), Unit::Ms);
        ChartRow::bar(name(record, start), value, [(ink, start.median_ms.0)])
    });
    let conditions = machine::caption(report, &format!("{DEFINITION} Medians, with 95% intervals."));
    let chart = Chart::of_bars("Time to raise the fence", conditions, rows);
    let notes = [DEFINITION.to_owned()].into_iter().chain(phases(report)).chain(holdings(report)).collect();
    vec![Section { charts: vec![chart], tables: vec![table], notes, ..Section::new("Cold start", Depth::Main) }]
}

/// Only where there is more to it than a worker that starts and stops.
fn phases(report: &Report) -> impl Iterator<Item = String> {
    const OUTSIDE_THE_MEDIAN: [&str; 2] = ["teardown", "service jail start"];
    each(report, Record::cold_starts).filter_map(|(record, start)| {
        let phases = start.phases.iter().map(|phase| {
            let apart = if OUTSIDE_THE_MEDIAN.contains(&phase.name.as_str()) { " (timed apart)" } else { "" };
            format!("{} {}{apart}", phase.name, number::millis(phase.median_ms))
        });
        let is_plain = start.phases.iter().all(|phase| ["worker ready", "teardown"].contains(&phase.name.as_str()));
        (!is_plain).then(|| format!("{} in phases: {}.", report.name(record, &start.fence), list(phases)))
    })
}

fn holdings(report: &Report) -> impl Iterator<Item = String> {
    each(report, Record::shapes).flat_map(|(record, shape)| {
        let name = report.name(record, &shape.fence);
        let daemons =
            shape.daemons.iter().map(|daemon| format!("{} {}", daemon.name, number::bytes(daemon.resident_bytes)));
        let daemons =
            (!shape.daemons.is_empty()).then(|| format!("{name} also keeps daemons resident: {}.", list(daemons)));
        let dataset =
            shape.clone_bytes.map(|size| format!("{name} has a ZFS dataset that takes {}.", number::bytes(size)));
        daemons.into_iter().chain(dataset)
    })
}
