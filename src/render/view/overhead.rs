//! What each fence adds to each probe.

use super::verdicts::protocol_name;
use super::{cell, distinct, each, grouped, machine};
use crate::record::{CONTROL, Comparison, Millis, Protocol, Reading, Record, Status, Unit, Verdict};
use crate::render::chart::{Axis, Chart, ChartRow, Ink, LINEAR_WITHIN_PCT, Mark, largest};
use crate::render::document::{Depth, Row, Section, Table, Tone, fact, figures, row, words};
use crate::render::text::{clip, join, list, list_some};
use crate::render::{Report, number};

/// With more results than this, the first table is a matrix.
const LONGEST_LIST: usize = 40;
/// Past this overhead, bars are on a log scale.
const LINEAR_UP_TO_PCT: f64 = 300.0;

type Entry<'a> = (&'a Record, &'a Comparison);

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let shown = |(_, result): &Entry| matches!(result.status, Status::Measured | Status::Denied);
    let mut results: Vec<_> = each(report, Record::results).filter(shown).collect();
    let fences = distinct(results.iter().map(|(_, result)| &result.fence));
    results.sort_by_cached_key(|(_, result)| fences.iter().position(|fence| **fence == result.fence));
    let probes = grouped(results.iter().map(|&entry| (entry.1.probe.as_str(), entry)));

    let mut main = Section { charts: charts(report, &probes), ..Section::new("Overhead over the host", Depth::Main) };
    let mut in_full = Section::new("Every overhead, with its interval", Depth::Appendix);
    if results.len() > LONGEST_LIST {
        main.tables.push(matrix(report, &probes, &results));

        in_full.tables.push(by_probe(report, &probes));
    } else {
        main.tables.push(by_probe(report, &probes));
    }
    main.tables.extend([first_runs(report, &results), command_usage(report, &results)]);
    main.notes.extend(stalls(report, &results));
    vec![main, in_full, absences(report)]
}

fn tone(result: &Comparison) -> Tone {
    match result.verdict {
        _ if result.fence == CONTROL || result.status != Status::Measured => Tone::Muted,
        Some(Verdict::Slower) => Tone::Up,
        Some(Verdict::Faster) => Tone::Down,
        _ => Tone::Plain,
    }
}

fn verdict(result: &Comparison) -> &'static str {
    match (result.status, result.verdict) {
        (Status::Denied, _) => "denied",
        _ if result.ci95_pct.is_none() => "",
        (_, Some(Verdict::Slower)) => "slower",
        (_, Some(Verdict::Faster)) => "faster",
        (_, Some(Verdict::Same)) => "same",
        (_, Some(Verdict::Inconclusive) | None) => "inconclusive",
    }
}

fn protocol(record: &Record) -> Protocol {
    record.fence.as_ref().map(|run| run.protocol).unwrap_or_default()
}

/// The probe's name and what it does.
pub(super) fn probe_title(probe: &str) -> String {
    let work = match probe {
        "call" => "an empty function call",
        "syscall" => "getppid",
        "raw-syscall" => "getppid, without libc",
        "io" => "write 4 KiB and read it back",
        "open" => "open and close a file",
        "pipe" | "unix-socket" | "mach-port" => "a round trip",
        "tcp" => "a round trip on loopback",
        "spawn" => "start a process",
        "page-fault" => "touch a fresh page",
        "compute" => "work with no system call",
        "command" => "wall time of one run",
        _ => return probe.to_owned(),
    };
    format!("{probe}: {work}")
}

fn by_probe(report: &Report, probes: &[(&str, Vec<Entry>)]) -> Table {
    let cost = |result: &Comparison| result.overhead_pct.filter(|_| tone(result) == Tone::Up).map_or(0.0, |pct| pct.0);
    let costliest = largest(probes.iter().flat_map(|(_, entries)| entries).map(|(_, result)| cost(result)));
    let logarithmic = costliest > LINEAR_UP_TO_PCT;
    let length = |pct: f64| if logarithmic { (pct / 100.0).ln_1p() } else { pct };
    let rows = probes
        .iter()
        .flat_map(|(_, entries)| entries)
        .map(|entry| result_row(report, entry).with_bar([length(cost(entry.1)), 0.0], length(costliest)));
    let titles = ["host", "fenced", "overhead", "95% interval", "fenced series"];
    let columns = [words("fence")].into_iter().chain(titles.map(figures)).chain([words("verdict")]);
    Table { bar_title: if logarithmic { "(log)" } else { "" }, ..Table::new(columns, rows) }
}

fn result_row(report: &Report, &(record, result): &Entry) -> Row {
    let reading = Reading::overhead(result);
    let mut title = probe_title(&result.probe);
    let mut times = [result.host_ns, result.fenced_ns].map(|time| cell(time, number::nanos));
    let mut spread = None;
    // capbench is published as the time of a whole series, to a tenth of a millisecond.
    if let Some(series) = result.series.as_ref().filter(|_| protocol(record) == Protocol::Capbench) {
        let tenths = |time: Millis| if time.0.abs() < 1e9 { format!("{:.1} ms", time.0) } else { number::millis(time) };
        title = format!("{title}, {} times; median of {}", number::count(series.operations), series.host_ms.len());
        times = [series.host_median_ms, series.fenced_median_ms].map(tenths);
        let [least, most] = [f64::min, f64::max].map(|pick| series.fenced_ms.iter().map(|time| time.0).reduce(pick));
        spread = least
            .zip(most)
            .and_then(|ends| number::interval(Reading { value: 0.0, ci95: Some(ends.into()) }, Unit::Ms));
    }
    let [host, fenced] = times;
    let interval = reading.and_then(|reading| number::interval(reading, Unit::Percent)).unwrap_or_default();
    let (name, overhead) = (report.name(record, &result.fence), cell(reading, number::overhead));
    row([name, host, fenced, overhead, interval, spread.unwrap_or_default(), verdict(result).to_owned()])
        .under(title)
        .toned(tone(result))
}

fn matrix(report: &Report, probes: &[(&str, Vec<Entry>)], results: &[Entry]) -> Table {
    let figure = |result: &Comparison| match (Reading::overhead(result), result.verdict) {
        (None, _) | (_, Some(Verdict::Same)) => verdict(result).to_owned(),
        (Some(reading), Some(Verdict::Slower | Verdict::Faster)) => number::percent(reading.value),
        (Some(reading), _) => format!("~{}", number::percent(reading.value)),
    };
    let fences = grouped(results.iter().map(|(record, result)| (report.name(record, &result.fence), *result)));
    let rows = fences.into_iter().map(|(name, results)| {
        let cells =
            probes.iter().map(|(probe, _)| cell(results.iter().copied().find(|result| result.probe == *probe), figure));
        row([name].into_iter().chain(cells))
            .under("~ marks an inconclusive figure; the details have every interval")
            .toned(if results[0].fence == CONTROL { Tone::Muted } else { Tone::Plain })
    });
    Table::new([words("fence")].into_iter().chain(probes.iter().map(|(probe, _)| figures(*probe))), rows)
}

fn charts(report: &Report, probes: &[(&str, Vec<Entry>)]) -> Vec<Chart> {
    let readings = probes.iter().flat_map(|(_, entries)| entries).filter_map(|(_, result)| Reading::overhead(result));
    let axis = Axis::of_overheads(readings.flat_map(|reading| reading.ci95.unwrap_or([reading.value; 2])));
    let chart = |(probe, entries): &(&str, Vec<Entry>)| {
        let protocols = distinct(entries.iter().map(|(record, _)| match protocol(record) {
            Protocol::Paired => "paired runs with 95% intervals".to_owned(),
            published => format!("{}, which has no interval", protocol_name(published)),
        }));
        let host = entries[0].1.host_ns.filter(|_| !report.is_of_several());
        let host = cell(host, |time| format!("'s {}", number::nanos(time)));
        let method =
            format!("Overhead over the host{host}, by {}; log scale beyond {LINEAR_WITHIN_PCT}%.", list(protocols));
        let rows = entries.iter().map(|entry| chart_row(report, entry)).collect();
        let conditions = machine::caption(report, &method);
        Chart { title: probe_title(probe), conditions, axis: axis.clone(), legend: Vec::new(), rows }.with_legend(&[
            (Ink::Up, "slower"),
            (Ink::Down, "faster"),
            (Ink::Neutral, "same or inconclusive"),
            (Ink::Noise, "noise floor"),
        ])
    };
    probes
        .iter()
        .filter(|(_, entries)| entries.iter().any(|(_, result)| result.overhead_pct.is_some()))
        .map(chart)
        .collect()
}

fn chart_row(report: &Report, &(record, result): &Entry) -> ChartRow {
    let label = report.name(record, &result.fence);
    let Some(reading) = Reading::overhead(result) else { return ChartRow::bar(label, verdict(result).to_owned(), []) };
    let control = record.results().iter().find(|other| other.fence == CONTROL && other.probe == result.probe);
    let reach =
        control.and_then(Reading::overhead).map(|noise| largest(noise.ci95.unwrap_or([noise.value; 2]).map(f64::abs)));
    let mark = Mark::Point { ink: tone(result).into(), reading, noise: reach.map(|reach| [-reach, reach]) };
    ChartRow { label, value: number::with_interval(reading, Unit::Percent), mark }
}

fn first_runs(report: &Report, results: &[Entry]) -> Table {
    let rows = results.iter().filter_map(|(record, result)| {
        let first = result.first_run?;
        let reading = Reading { value: first.overhead_pct.0, ci95: Some(first.ci95_pct.map(|end| end.0)) };
        let [host, fenced] = [first.host_ns, first.fenced_ns].map(number::nanos);
        let interval = number::interval(reading, Unit::Percent).unwrap_or_default();
        let cells = [report.name(record, &result.fence), host, fenced, number::overhead(reading), interval];
        Some(row(cells).under("command: its first run in a fresh fence"))
    });
    Table::new([words("fence")].into_iter().chain(["host", "fenced", "overhead", "95% interval"].map(figures)), rows)
}

fn command_usage(report: &Report, results: &[Entry]) -> Table {
    let rows = results.iter().filter_map(|(record, result)| {
        let usage = result.usage?;
        let times = [usage.host_cpu_ns, usage.fenced_cpu_ns].map(number::nanos);
        let peaks = [usage.host_peak_bytes, usage.fenced_peak_bytes]
            .map(|peak| peak.map_or("not sampled".to_owned(), number::bytes));
        Some(
            row([report.name(record, &result.fence)].into_iter().chain(times).chain(peaks))
                .under("command: CPU time and peak memory"),
        )
    });
    Table::new(
        [words("fence")].into_iter().chain(["host CPU", "fenced CPU", "host peak", "fenced peak"].map(figures)),
        rows,
    )
}

/// A median hides stalls, such as a quota's, that summed time shows.
fn stalls(report: &Report, results: &[Entry]) -> Option<String> {
    const TELLING_RATIO: f64 = 1.25;
    let stalled = results.iter().filter(|(_, result)| result.fence != CONTROL).filter_map(|(record, result)| {
        let ([_, high], total) = (result.ci95_pct?, result.total_overhead_pct?.0);
        let text = format!("{} {} on {}", report.name(record, &result.fence), number::percent(total), result.probe);
        (100.0 + total > (100.0 + high.0) * TELLING_RATIO).then_some(text)
    });
    let stalled = Some(list_some(stalled, 4)).filter(|stalled| !stalled.is_empty())?;
    Some(format!("Medians hide stalls. By summed time: {stalled}."))
}

/// Why results have no figures.
fn absences(report: &Report) -> Section {
    let absent: Vec<_> =
        each(report, Record::results).filter(|(_, result)| result.status != Status::Measured).collect();
    let causes = absent.iter().map(|(record, result)| {
        let cause = clip(&join([result.reason.clone(), result.remedy.clone()], "; "), 600);
        let status = match result.status {
            Status::Denied => "denied",
            Status::Unavailable => "unavailable",
            Status::Measured | Status::Failed => "failed",
        };
        ((report.name(record, &result.fence), status, cause), result.probe.as_str())
    });
    let probe_count = distinct(each(report, Record::results).map(|(_, result)| &result.probe)).len();
    let facts = grouped(causes).into_iter().map(|((fence, status, cause), probes)| {
        let probes = cell((probes.len() < probe_count).then_some(probes), |probes| format!(" on {}", list(probes)));
        fact(fence, join([Some(format!("{status}{probes}")), Some(cause)], ": "))
    });
    Section { facts: facts.collect(), ..Section::new("Without a figure", Depth::Main) }
}
