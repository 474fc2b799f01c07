//! What each fence adds to each probe.

use super::collect::{distinct, grouped};
use super::names::{probe_title, protocol_name, reference};
use super::{command, machine};
use crate::compare::{Reading, Unit};
use crate::record::{Comparison, Millis, Protocol, Record, Series, Status, Verdict};
use crate::render::chart::{Axis, Chart, ChartRow, Ink, LINEAR_WITHIN_PCT, Mark, largest};
use crate::render::document::{Depth, Row, Section, Table, Tone, cell, figures, row, words};
use crate::render::number;
use crate::render::report::Report;
use crate::render::text::{list, list_some};

/// With more results than this, the first table is a matrix.
const LONGEST_LIST: usize = 40;
/// Past this overhead, bars are on a log scale.
const LINEAR_UP_TO_PCT: f64 = 300.0;

type Entry<'a> = (&'a Record, &'a Comparison);

/// A probe's name, and its results.
type Probe<'a> = (&'a str, Vec<Entry<'a>>);

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let mut results = report.each(Record::results);
    results.retain(|(_, result)| matches!(result.status, Status::Measured | Status::Denied));
    let fences = distinct(results.iter().map(|(_, result)| &result.fence));
    results.sort_by_cached_key(|(_, result)| fences.iter().position(|fence| **fence == result.fence));
    let probes = grouped(results.iter().map(|&(record, result)| (result.probe.as_str(), (record, result))));

    let mut main = Section::new(format!("Overhead over the {}", report.reference()), Depth::Main);
    let mut in_full = Section::new("Every overhead, with its interval", Depth::Appendix);
    main.charts = charts(report, &probes);
    if results.len() > LONGEST_LIST {
        main.tables.push(matrix(report, &probes, &results));
        in_full.tables.push(by_probe(report, &probes));
    } else {
        main.tables.push(by_probe(report, &probes));
    }
    main.tables.extend([command::first_runs(report, &results), command::usage(report, &results)]);
    main.notes.extend(stalls(report, &results));
    vec![main, in_full]
}

fn tone(result: &Comparison) -> Tone {
    if result.is_control() || result.status != Status::Measured {
        return Tone::Muted;
    }
    match result.verdict {
        Some(Verdict::Slower) => Tone::Up,
        Some(Verdict::Faster) => Tone::Down,
        _ => Tone::Plain,
    }
}

fn verdict(result: &Comparison) -> &'static str {
    match result.verdict {
        _ if result.status == Status::Denied => "denied",
        _ if result.ci95_pct.is_none() => "",
        Some(Verdict::Slower) => "slower",
        Some(Verdict::Faster) => "faster",
        Some(Verdict::Same) => "same",
        Some(Verdict::Inconclusive) | None => "inconclusive",
    }
}

fn protocol(record: &Record) -> Protocol {
    record.fence.as_ref().map(|run| run.protocol).unwrap_or_default()
}

/// The overhead of a fence that is shown to be slower. Only those get a bar.
fn cost(result: &Comparison) -> f64 {
    match result.overhead_pct {
        Some(overhead) if tone(result) == Tone::Up => overhead.0,
        _ => 0.0,
    }
}

fn by_probe(report: &Report, probes: &[Probe]) -> Table {
    let entries: Vec<Entry> = probes.iter().flat_map(|(_, entries)| entries).copied().collect();
    let costliest = largest(entries.iter().map(|(_, result)| cost(result)));
    let is_logarithmic = costliest > LINEAR_UP_TO_PCT;
    let length = |percent: f64| if is_logarithmic { (percent / 100.0).ln_1p() } else { percent };
    let mut rows = Vec::new();
    for (record, result) in entries {
        rows.push(result_row(report, record, result).with_bar([length(cost(result)), 0.0], length(costliest)));
    }
    let columns = [
        words("fence"),
        figures(report.reference()),
        figures("fenced"),
        figures("overhead"),
        figures("95% interval"),
        figures("fenced series"),
        words("verdict"),
    ];
    Table { bar_title: if is_logarithmic { "(log)" } else { "" }, ..Table::new(columns, rows) }
}

fn result_row(report: &Report, record: &Record, result: &Comparison) -> Row {
    let mut title = probe_title(&result.probe);
    let mut host = cell(result.host_ns, number::nanos);
    let mut fenced = cell(result.fenced_ns, number::nanos);
    let mut spread = String::new();
    // capbench is published as the time of a whole series, to a tenth of a millisecond.
    if let (Protocol::Capbench, Some(series)) = (protocol(record), &result.series) {
        title += &format!(", {} times; median of {}", number::count(series.operations), series.host_ms.len());
        host = tenths(series.host_median_ms);
        fenced = tenths(series.fenced_median_ms);
        spread = fenced_range(series).unwrap_or_default();
    }

    let reading = Reading::overhead(result);
    let overhead = cell(reading, number::overhead);
    let interval = reading.and_then(|reading| number::interval(reading, Unit::Percent)).unwrap_or_default();
    let cells =
        [report.name(record, &result.fence), host, fenced, overhead, interval, spread, verdict(result).to_owned()];
    row(cells).under(title).toned(tone(result))
}

fn tenths(time: Millis) -> String {
    if time.0.abs() < 1e9 { format!("{:.1} ms", time.0) } else { number::millis(time) }
}

fn fenced_range(series: &Series) -> Option<String> {
    let times = series.fenced_ms.iter().map(|time| time.0);
    let least = times.clone().reduce(f64::min)?;
    let most = times.reduce(f64::max)?;
    number::interval(Reading { value: least, ci95: Some([least, most]) }, Unit::Ms)
}

fn matrix(report: &Report, probes: &[Probe], results: &[Entry]) -> Table {
    let fences = grouped(results.iter().map(|(record, result)| (report.name(record, &result.fence), *result)));
    let mut rows = Vec::new();
    for (name, results) in fences {
        let mut cells = vec![name];
        for (probe, _) in probes {
            let result = results.iter().copied().find(|result| result.probe == *probe);
            cells.push(cell(result, matrix_cell));
        }
        let tone = if results[0].is_control() { Tone::Muted } else { Tone::Plain };
        rows.push(row(cells).under("~ marks an inconclusive figure; the details have every interval").toned(tone));
    }
    let mut columns = vec![words("fence")];
    columns.extend(probes.iter().map(|(probe, _)| figures(*probe)));
    Table::new(columns, rows)
}

fn matrix_cell(result: &Comparison) -> String {
    match (result.overhead_pct, result.verdict) {
        (None, _) | (_, Some(Verdict::Same)) => verdict(result).to_owned(),
        (Some(overhead), Some(Verdict::Slower | Verdict::Faster)) => number::percent(overhead.0),
        (Some(overhead), _) => format!("~{}", number::percent(overhead.0)),
    }
}

/// One for each probe, all on one axis.
fn charts(report: &Report, probes: &[Probe]) -> Vec<Chart> {
    let readings = probes.iter().flat_map(|(_, entries)| entries).filter_map(|(_, result)| Reading::overhead(result));
    let axis = Axis::of_overheads(readings.flat_map(Reading::ends));
    let legend = [
        (Ink::Up, "slower"),
        (Ink::Down, "faster"),
        (Ink::Neutral, "same or inconclusive"),
        (Ink::Noise, "noise floor"),
    ];
    let mut charts = Vec::new();
    for (probe, entries) in probes {
        if entries.iter().all(|(_, result)| result.overhead_pct.is_none()) {
            continue;
        }
        let rows = entries.iter().map(|(record, result)| chart_row(report, record, result)).collect();
        let conditions = machine::caption(report, &method(report, entries));
        let chart = Chart { title: probe_title(probe), conditions, axis: axis.clone(), legend: Vec::new(), rows };
        charts.push(chart.with_legend(&legend));
    }
    charts
}

fn method(report: &Report, entries: &[Entry]) -> String {
    let protocols = entries.iter().map(|(record, _)| match protocol(record) {
        Protocol::Paired => "paired runs with 95% intervals".to_owned(),
        published => format!("{}, which has no interval", protocol_name(published)),
    });
    let protocols = list(distinct(protocols));
    let (record, first) = entries[0];
    let reference = reference(record.baseline());
    let host = match first.host_ns {
        Some(time) if !report.is_of_several() => format!("{reference}'s {}", number::nanos(time)),
        _ => format!("the {}", report.reference()),
    };
    format!("Overhead over {host}, by {protocols}; log scale beyond {LINEAR_WITHIN_PCT}%.")
}

fn chart_row(report: &Report, record: &Record, result: &Comparison) -> ChartRow {
    let label = report.name(record, &result.fence);
    let Some(reading) = Reading::overhead(result) else { return ChartRow::bar(label, verdict(result).to_owned(), []) };
    let mark = Mark::Point { ink: tone(result).ink(), reading, noise: noise_band(record, &result.probe) };
    ChartRow { label, value: number::with_interval(reading, Unit::Percent), mark }
}

fn noise_band(record: &Record, probe: &str) -> Option<[f64; 2]> {
    let control = record.results().iter().find(|result| result.is_control() && result.probe == probe)?;
    let reach = largest(Reading::overhead(control)?.ends().map(f64::abs));
    Some([-reach, reach])
}

/// A median hides stalls, such as a quota's, that summed time shows.
fn stalls(report: &Report, results: &[Entry]) -> Option<String> {
    const TELLING_RATIO: f64 = 1.25;
    let mut stalled = Vec::new();
    for (record, result) in results.iter().filter(|(_, result)| !result.is_control()) {
        let (Some([_, high]), Some(total)) = (result.ci95_pct, result.total_overhead_pct) else { continue };
        if 100.0 + total.0 > (100.0 + high.0) * TELLING_RATIO {
            let fence = report.name(record, &result.fence);
            stalled.push(format!("{fence} {} on {}", number::percent(total.0), result.probe));
        }
    }
    (!stalled.is_empty()).then(|| format!("Medians hide stalls. By summed time: {}.", list_some(stalled, 4)))
}
