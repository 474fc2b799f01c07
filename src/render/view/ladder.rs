//! The boundary ladder: what each operation costs on the host, with no fence.

use super::{each, grouped, machine};
use crate::record::{Nanos, Reading, Record};
use crate::render::chart::{Axis, Chart, ChartRow, Ink, Mark};
use crate::render::document::{Depth, Section, Table, figures, row, words};
use crate::render::published::STUDIES;
use crate::render::{Report, label, number};

/// With fewer rungs from one machine, the table of overheads already says it all.
const FEWEST_RUNGS: usize = 5;

struct Rung<'a> {
    probe: &'a str,
    /// Whose figure it is, where there are several.
    source: String,
    time: Nanos,
    ink: Ink,
}

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let probes = rungs(report);
    let rungs = || probes.iter().flatten();
    let is_grouped = probes.iter().any(|rungs| rungs.len() > 1);
    if rungs().count() < 2 {
        return Vec::new();
    }
    let axis = Axis::of_times(rungs().map(|rung| rung.time.0));
    let rows = rungs().map(|rung| {
        let named = if is_grouped { row([&rung.source]).under(rung.probe) } else { row([rung.probe]) };
        let mut row = named.with_bar([axis.place(rung.time.0), 0.0], 1.0);
        row.cells.push(number::nanos(rung.time));
        row
    });
    let table = Table { bar_title: "(log)", ..Table::new([words(""), figures("time")], rows) };
    let rows = rungs().map(|rung| ChartRow {
        label: if is_grouped {
            format!("{}, {}", rung.probe, rung.source)
        } else {
            super::overhead::probe_title(rung.probe)
        },
        value: number::nanos(rung.time),
        mark: Mark::Point { ink: rung.ink, reading: Reading::exact(rung.time.0), noise: None },
    });
    let conditions = machine::caption(report, "One operation with no fence, on a log scale.");
    let chart =
        Chart { title: "Time on the host".to_owned(), conditions, axis, legend: Vec::new(), rows: rows.collect() };
    let legend = [(Ink::Main, "measured"), (Ink::Outline, "published, on other hardware")];
    let chart = chart.with_legend(if report.published { &legend } else { &[] });
    let depth = if is_grouped || probes.len() >= FEWEST_RUNGS { Depth::Main } else { Depth::More };
    vec![Section { charts: vec![chart], tables: vec![table], ..Section::new("The boundary ladder", depth) }]
}

/// By probe, cheapest first. The control comes first in a record, so its time stands for the host.
fn rungs<'a>(report: &Report<'a>) -> Vec<Vec<Rung<'a>>> {
    let timed = each(report, Record::results).filter(|(_, result)| result.probe != "command");
    let times = timed.filter_map(|(record, result)| Some(((result.probe.as_str(), label(record)), result.host_ns?)));
    let measured = grouped(times).into_iter().map(|((probe, label), times)| {
        let source = if report.is_of_several() { label } else { "this record" }.to_owned();
        (probe, Rung { probe, source, time: times[0], ink: Ink::Main })
    });
    let mut probes = grouped(measured);
    probes.sort_by(|(_, a), (_, b)| a[0].time.0.total_cmp(&b[0].time.0));
    for study in STUDIES.iter().filter(|_| report.published) {
        for (probe, nanos) in study.figures.iter().filter_map(|figure| figure.rung) {
            if let Some((_, rungs)) = probes.iter_mut().find(|(name, _)| *name == probe) {
                let source = format!("published: {}", study.conditions);
                rungs.push(Rung { probe, source, time: Nanos(nanos), ink: Ink::Outline });
            }
        }
    }
    probes.into_iter().map(|(_, rungs)| rungs).collect()
}
