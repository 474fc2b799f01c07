//! The boundary ladder: what each operation costs on the host, with no fence.

use super::collect::grouped;
use super::machine;
use super::names::probe_title;
use crate::compare::Reading;
use crate::record::{Nanos, Record};
use crate::render::chart::{Axis, Chart, ChartRow, Ink, Mark};
use crate::render::document::{Depth, Section, Table, figures, row, words};
use crate::render::number;
use crate::render::published::{STUDIES, UNTITLED};
use crate::render::report::{Report, label};
use crate::render::text::join;

/// With fewer rungs from one machine, the table of overheads already says it all.
const FEWEST_RUNGS: usize = 5;

/// One probe's time on one host.
struct Rung<'a> {
    probe: &'a str,
    /// Whose figure it is, where there are several.
    source: String,
    time: Nanos,
    ink: Ink,
}

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let probes = rungs_by_probe(report);
    let rungs: Vec<&Rung> = probes.iter().flat_map(|(_, rungs)| rungs).collect();
    if rungs.len() < 2 {
        return Vec::new();
    }
    let has_several_sources = rungs.len() > probes.len();
    let axis = Axis::of_times(rungs.iter().map(|rung| rung.time.0));
    let (mut rows, mut points) = (Vec::new(), Vec::new());
    for rung in rungs {
        let time = number::nanos(rung.time);
        let (row, label) = if has_several_sources {
            (row([&rung.source, &time]).under(rung.probe), format!("{}, {}", rung.probe, rung.source))
        } else {
            (row([rung.probe, &time]), probe_title(rung.probe))
        };
        rows.push(row.with_bar([axis.place(rung.time.0), 0.0], 1.0));
        let mark = Mark::Point { ink: rung.ink, reading: Reading::exact(rung.time.0), noise: None };
        points.push(ChartRow { label, value: time, mark });
    }

    let has_quotes = probes.iter().flat_map(|(_, rungs)| rungs).any(|rung| rung.ink == Ink::Outline);
    let source = has_quotes.then(|| format!("The published times are {UNTITLED}."));
    let method = join([Some("One operation with no isolation, on a log scale.".to_owned()), source.clone()], " ");
    let conditions = machine::caption(report, &method);
    let mut chart = Chart { title: "Time on the host".to_owned(), conditions, axis, legend: Vec::new(), rows: points };
    if report.published {
        chart = chart.with_legend(&[(Ink::Main, "measured"), (Ink::Outline, "published, on other hardware")]);
    }
    let table = Table { bar_title: "(log)", ..Table::new([words(""), figures("time")], rows) };
    let depth = if has_several_sources || probes.len() >= FEWEST_RUNGS { Depth::Main } else { Depth::More };
    let section = Section::of_table("What each operation takes on the host", depth, table);
    vec![Section { charts: vec![chart], notes: Vec::from_iter(source), ..section }]
}

/// Cheapest first. The control comes first in a record, so its time stands for the host, unless it is a baseline's.
fn rungs_by_probe<'a>(report: &Report<'a>) -> Vec<(&'a str, Vec<Rung<'a>>)> {
    let mut times = Vec::new();
    for (record, result) in report.each(Record::results) {
        if let Some(time) = result.host_ns.filter(|_| !result.is_command() && record.baseline().is_none()) {
            times.push(((result.probe.as_str(), label(record)), time));
        }
    }
    let mut measured = Vec::new();
    for ((probe, label), times) in grouped(times) {
        let source = if report.is_of_several() { label } else { "this record" };
        measured.push((probe, Rung { probe, source: source.to_owned(), time: times[0], ink: Ink::Main }));
    }
    let mut probes = grouped(measured);
    probes.sort_by(|(_, a), (_, b)| a[0].time.0.total_cmp(&b[0].time.0));
    if report.published {
        for (probe, rungs) in &mut probes {
            rungs.extend(published_rungs(probe));
        }
    }
    probes
}

fn published_rungs(wanted: &str) -> Vec<Rung<'static>> {
    let mut rungs = Vec::new();
    for study in STUDIES {
        for (probe, nanos) in study.figures.iter().filter_map(|figure| figure.rung) {
            if probe == wanted {
                let source = format!("published: {}", study.conditions);
                rungs.push(Rung { probe, source, time: Nanos(nanos), ink: Ink::Outline });
            }
        }
    }
    rungs
}
