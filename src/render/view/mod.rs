//! What a report says. Every sentence, table and chart is composed here, once for all formats.

mod bases;
mod breakdown;
mod budgets;
mod changes;
mod cold_start;
mod collect;
mod command;
mod contents;
mod explain;
mod first_start;
mod fleet;
mod growth;
mod headline;
mod ladder;
mod limits;
mod live;
mod machine;
mod names;
mod overhead;
mod parcel_answer;
mod parcels;
mod published;
mod runtimes;
mod service;
mod service_answer;
mod shapes;
mod steps;
mod terms;
mod unlike;
mod unmeasured;
mod verdicts;
mod waste;

use super::document::{BYLINE, Depth, Document, Section};
use super::report::Report;
use super::text::{join, list};
use crate::record::Record;
use collect::distinct;

pub(crate) use budgets::complaint as budget_complaint;
pub(super) use machine::{conditions as machine_conditions, facts as machine_facts};

/// Each gives nothing for a report that lacks its figures.
const SECTIONS: &[fn(&Report) -> Vec<Section>] = &[
    budgets::sections,
    fleet::sections,
    service::sections,
    overhead::sections,
    unmeasured::sections,
    explain::sections,
    ladder::sections,
    cold_start::sections,
    parcels::sections,
    bases::sections,
    first_start::sections,
    live::sections,
    contents::sections,
    breakdown::sections,
    waste::sections,
    shapes::sections,
    machine::sections,
    published::sections,
];

pub(super) fn document(report: &Report) -> Document {
    let (command, mut headline) = match (report.diff, report.records) {
        (Some(diff), _) => ("diff", changes::headline(report, diff)),
        (None, [record]) => (command_of(record), headline::of(record)),
        (None, _) => ("report", fleet::headline(report)),
    };
    headline.findings.extend(breakdown::over_budget(report));
    headline.findings.extend(budgets::finding(report.checks));
    headline.limits.extend(limits::of(report));

    let mut title = format!("isoprof {command}");
    let heading = report.title.map(str::to_owned);
    if report.records.iter().any(|record| record.partial) {
        title += " (partial)";
        if let Some(first) = headline.answer.first_mut() {
            first.insert_str(0, "Partial results: ");
        }
    }
    let terms = terms::of(report, &headline);
    let lines = report.records.iter().map(|record| &record.command_line).filter(|words| !words.is_empty());
    let commands = distinct(lines.map(shell_words::join));
    Document { title, heading, byline: byline(report), headline, terms, sections: sections(report), commands }
}

fn sections(report: &Report) -> Vec<Section> {
    let all: Vec<Section> = match report.diff {
        Some(diff) => budgets::sections(report).into_iter().chain(changes::sections(report, diff)).collect(),
        None => SECTIONS.iter().flat_map(|sections| sections(report)).collect(),
    };
    let mut sections: Vec<Section> = all.into_iter().filter_map(Section::tidied).collect();
    sections.sort_by_key(|section| section.depth == Depth::Appendix);
    sections
}

fn command_of(record: &Record) -> &'static str {
    match (record.fence.is_some(), !record.parcels.is_empty()) {
        (true, true) => "weigh-in",
        (true, false) => "fence",
        (false, _) if !record.services.is_empty() => "serve",
        (false, true) => "weigh",
        (false, false) => "host",
    }
}

fn byline(report: &Report) -> String {
    const DATE_LENGTH: usize = "2026-01-31".len();
    let versions = distinct(report.records.iter().filter_map(|record| record.isoprof.as_deref()));
    let days = distinct(report.records.iter().filter_map(|record| record.started.as_deref()?.get(..DATE_LENGTH)));
    let days = (!days.is_empty()).then(|| format!("on {}", list(days)));
    let label = if let [record] = report.records { record.label.as_ref() } else { None };
    join([Some(BYLINE.to_owned()), Some(list(versions)), days, label.map(|label| format!("({label})"))], " ")
}
