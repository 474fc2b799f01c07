//! What a report says. Every sentence, table and chart is composed here, once for all formats.

mod budgets;
mod changes;
mod cold_start;
mod contents;
mod explain;
mod first_start;
mod fleet;
mod ladder;
mod limits;
mod live;
mod machine;
mod overhead;
mod parcels;
mod published;
mod shapes;
mod unlike;
mod verdicts;

use super::Report;
use super::document::{BYLINE, Depth, Document, Headline, Section};
use super::text::{join, list};
use crate::Record;

pub(crate) use budgets::complaint as budget_complaint;
pub(super) use machine::{conditions as machine_conditions, facts as machine_facts};

/// Each gives nothing for a report that lacks its figures.
const SECTIONS: &[fn(&Report) -> Vec<Section>] = &[
    budgets::sections,
    fleet::sections,
    overhead::sections,
    explain::sections,
    ladder::sections,
    cold_start::sections,
    parcels::sections,
    first_start::sections,
    live::sections,
    contents::sections,
    shapes::sections,
    machine::sections,
    published::sections,
];

pub(super) fn document(report: &Report) -> Document {
    let (subject, mut headline, sections) = match report.diff {
        Some(diff) => {
            let sections = budgets::sections(report).into_iter().chain(changes::sections(diff));
            ("diff", changes::headline(report, diff), sections.collect())
        }
        None => {
            let sections: Vec<_> = SECTIONS.iter().flat_map(|sections| sections(report)).collect();
            match report.records {
                [record] => (command_of(record), headline_of(record), sections),
                _ => ("report", fleet::headline(report), sections),
            }
        }
    };
    headline.findings.extend(budgets::finding(report.checks));
    headline.limits.extend(limits::of(report));
    let partial = report.records.iter().any(|record| record.partial);
    if partial && let Some(first) = headline.answer.first_mut() {
        first.insert_str(0, "Partial results: ");
    }
    let mut sections: Vec<_> = sections.into_iter().filter_map(Section::tidied).collect();
    sections.sort_by_key(|section| section.depth == Depth::Appendix);
    let title = format!("isoprof {subject}{}", if partial { " (partial)" } else { "" });
    Document { title, byline: byline(report), headline, sections }
}

/// The record holds nothing but the machine, as that of `isoprof host` does.
pub(super) fn is_of_machine(record: &Record) -> bool {
    record.fence.is_none() && record.parcels.is_empty()
}

fn command_of(record: &Record) -> &'static str {
    match (record.fence.is_some(), !record.parcels.is_empty()) {
        (true, true) => "weigh-in",
        (true, false) => "fence",
        (false, true) => "weigh",
        (false, false) => "host",
    }
}

fn headline_of(record: &Record) -> Headline {
    let mut headline = Headline::default();
    if is_of_machine(record) {
        machine::add_to_headline(record, &mut headline);
    }
    verdicts::add_to_headline(record, &mut headline);
    headline.findings.extend(explain::findings(record));
    parcels::add_to_headline(record, &mut headline);
    headline.findings.extend(first_start::finding(record));
    headline
}

fn byline(report: &Report) -> String {
    let versions = distinct(report.records.iter().filter_map(|record| record.isoprof.as_deref()));
    let days = distinct(report.records.iter().filter_map(|record| record.started.as_deref()?.get(..10)));
    let days = (!days.is_empty()).then(|| format!("on {}", list(days)));
    join([Some(BYLINE.to_owned()), Some(list(versions)), days], " ")
}

/// Each item once, in order of first appearance.
fn distinct<T: Ord + Clone>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = std::collections::BTreeSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}

/// The values under each key, with keys in order of first appearance.
fn grouped<K: Ord + Clone, V>(pairs: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut groups: Vec<(K, Vec<V>)> = Vec::new();
    let mut places = std::collections::BTreeMap::new();
    for (key, value) in pairs {
        let place = *places.entry(key.clone()).or_insert(groups.len());
        if place == groups.len() {
            groups.push((key, Vec::new()));
        }
        groups[place].1.push(value);
    }
    groups
}

/// Every record's items, each with its record.
fn each<'a, T: 'a>(
    report: &Report<'a>,
    items: fn(&'a Record) -> &'a [T],
) -> impl Iterator<Item = (&'a Record, &'a T)> + use<'a, T> {
    report.records.iter().flat_map(move |record| items(record).iter().map(move |item| (record, item)))
}

/// The text of a figure, or an empty cell.
fn cell<T>(figure: Option<T>, show: impl FnOnce(T) -> String) -> String {
    figure.map(show).unwrap_or_default()
}
