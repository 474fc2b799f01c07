//! The figures that only the user's own command has.

use crate::compare::{Reading, Unit};
use crate::record::{Bytes, Comparison, Record};
use crate::render::document::{Table, figures, row, words};
use crate::render::number;
use crate::render::report::Report;

pub(super) fn first_runs(report: &Report, results: &[(&Record, &Comparison)]) -> Table {
    let mut rows = Vec::new();
    for (record, result) in results {
        let Some(first) = result.first_run else { continue };
        let reading = Reading::percent(first.overhead_pct, Some(first.ci95_pct));
        let cells = [
            report.name(record, &result.fence),
            number::nanos(first.host_ns),
            number::nanos(first.fenced_ns),
            number::overhead(reading),
            number::interval(reading, Unit::Percent).unwrap_or_default(),
        ];
        rows.push(row(cells).under("command: its first run in a fresh fence"));
    }
    let columns =
        [words("fence"), figures(report.reference()), figures("fenced"), figures("overhead"), figures("95% interval")];
    Table::new(columns, rows)
}

pub(super) fn usage(report: &Report, results: &[(&Record, &Comparison)]) -> Table {
    let peak = |size: Option<Bytes>| size.map_or("not sampled".to_owned(), number::bytes);
    let mut rows = Vec::new();
    for (record, result) in results {
        let Some(usage) = result.usage else { continue };
        let cells = [
            report.name(record, &result.fence),
            number::nanos(usage.host_cpu_ns),
            number::nanos(usage.fenced_cpu_ns),
            peak(usage.host_peak_bytes),
            peak(usage.fenced_peak_bytes),
        ];
        rows.push(row(cells).under("command: CPU time and peak memory"));
    }
    let reference = report.reference();
    let columns = [
        words("fence"),
        figures(format!("{reference} CPU")),
        figures("fenced CPU"),
        figures(format!("{reference} peak")),
        figures("fenced peak"),
    ];
    Table::new(columns, rows)
}
