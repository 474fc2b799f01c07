//! Several records, and what differs between their machines.

use super::collect::{distinct, grouped};
use super::names::{protocol_name, reference};
use super::{headline, machine, parcel_answer, service_answer};
use crate::record::{Offer, Record};
use crate::render::document::{Depth, Fact, Headline, Section, Table, Tone, fact, row, words};
use crate::render::report::{Report, label};
use crate::render::text::{counted, list, list_some};

/// With more records than this, the headline does not give each one's answer.
const MOST_ANSWERS: usize = 8;

/// A condition that moves a timing, with each record's value. A record to which it does not apply has none.
struct Property<'a> {
    topic: &'a str,
    name: &'a str,
    values: Vec<(String, &'a Record)>,
}

impl<'a> Property<'a> {
    fn new(report: &Report<'a>, name: &'a str, value: impl Fn(&Record) -> Option<String>) -> Self {
        let values = report.records.iter().filter_map(|record| Some((value(record)?, record))).collect();
        Self { topic: name, name, values }
    }

    fn differs(&self) -> bool {
        self.values.windows(2).any(|pair| pair[0].0 != pair[1].0)
    }
}

fn differing_properties<'a>(report: &Report<'a>) -> Vec<Property<'a>> {
    let mut properties = vec![
        Property::new(report, "CPU", |record| Some(record.host.cpu.clone().unwrap_or("not known".to_owned()))),
        Property::new(report, "kernel", |record| Some(machine::system(&record.host))),
        Property::new(report, "hypervisor", |record| Some(machine::platform(&record.host))),
        Property::new(report, "protocol", |record| Some(protocol_name(record.fence.as_ref()?.protocol).to_owned())),
        Property::new(report, "baseline", |record| Some(reference(record.fence.as_ref()?.baseline.as_deref()))),
        Property::new(report, "command", command_line),
        Property::new(report, "load", |record| record.services.first().map(service_answer::load)),
        Property::new(report, "service's baseline", |record| record.services.first().map(service_answer::baseline)),
    ];
    properties.extend(mitigations(report));
    properties.retain(Property::differs);
    properties
}

fn command_line(record: &Record) -> Option<String> {
    let run = record.fence.as_ref().filter(|run| !run.command.is_empty())?;
    let preparation = run.prepare.as_ref().map(|script| format!("{script}; ")).unwrap_or_default();
    let input = run.input.as_ref().map(|file| format!(" < {}", shell_words::quote(file))).unwrap_or_default();
    Some(format!("{preparation}{}{input}", shell_words::join(&run.command)))
}

fn mitigations<'a>(report: &Report<'a>) -> Vec<Property<'a>> {
    const TOPIC: &str = "mitigations";
    // Two systems name their mitigations differently, so those can only be set side by side in summary.
    if distinct(report.records.iter().map(|record| &record.host.os)).len() > 1 {
        return vec![Property::new(report, TOPIC, |record| Some(machine::mitigations(&record.host, 4)))];
    }
    let mut properties = Vec::new();
    for name in distinct(report.records.iter().flat_map(|record| record.host.mitigations.keys())) {
        let state = |record: &Record| record.host.mitigations.get(name).cloned();
        // A flaw that an older kernel does not list is no difference where the others are not affected.
        let matters = report.records.iter().filter_map(state).any(|state| state != machine::UNAFFECTED);
        if matters {
            let property = Property::new(report, name, |record| Some(state(record).unwrap_or("not listed".to_owned())));
            properties.push(Property { topic: TOPIC, ..property });
        }
    }
    properties
}

/// The topics in which the records' conditions differ.
fn differences(report: &Report) -> Option<String> {
    let topics = distinct(differing_properties(report).iter().map(|property| property.topic));
    (!topics.is_empty()).then(|| list(topics))
}

/// For a report with timings from unlike conditions.
pub(super) fn limit(report: &Report) -> Option<Fact> {
    let timed = report.records.iter().filter(|record| record.is_timed());
    if timed.count() < 2 {
        return None;
    }
    let differences = differences(report)?;
    let text = format!("the records differ in {differences}, so a gap between their timings has no one cause");
    Some(fact("Unlike runs", text))
}

/// The records are of parcels alone, whose weight does not depend on the machine.
fn is_of_parcels(report: &Report) -> bool {
    report.records.iter().all(|record| !record.is_timed() && !record.parcels.is_empty())
}

pub(super) fn headline(report: &Report) -> Headline {
    let mut headline = Headline::default();
    let weighed = report.weighed();
    if is_of_parcels(report) && !weighed.is_empty() {
        headline.answer = parcel_answer::compared(&weighed);
        return headline;
    }

    let records = counted(report.records.len(), "record");
    headline.answer.push(match differences(report) {
        Some(differences) => format!("{records}, which differ in {differences}."),
        None => format!("{records}, alike in CPU, kernel, mitigations, hypervisor and protocol."),
    });
    if report.records.len() <= MOST_ANSWERS {
        for record in report.records {
            let answer = headline::of(record).answer.join(" ");
            headline.findings.push(report.name(record, &answer));
        }
    }
    headline.limits.extend(limit(report));
    headline
}

pub(super) fn sections(report: &Report) -> Vec<Section> {
    if !report.is_of_several() || is_of_parcels(report) {
        return Vec::new();
    }
    vec![
        Section::of_table("What differs between them", Depth::Main, property_table(report)),
        Section::of_table("Fences that each can raise", Depth::Main, offer_table(report)),
    ]
}

fn property_table(report: &Report) -> Table {
    let mut rows = Vec::new();
    for property in differing_properties(report) {
        for (value, labels) in grouped(property.values.iter().map(|(value, record)| (value, label(record)))) {
            rows.push(row([list_some(labels, 8), value.clone()]).under(property.name));
        }
    }
    Table::new([words("record"), words("value")], rows)
}

fn offer_table(report: &Report) -> Table {
    let all_offers = report.records.iter().flat_map(|record| &record.offers);
    let mut rows = Vec::new();
    for fence in distinct(all_offers.map(|offer| offer.fence.as_str())) {
        let mut cells = vec![fence];
        let mut tone = Tone::Muted;
        for record in report.records {
            match record.offers.iter().find(|offer| offer.fence == fence) {
                Some(Offer { available: true, .. }) => {
                    cells.push("yes");
                    tone = Tone::Plain;
                }
                Some(_) => cells.push("no"),
                None => cells.push(""),
            }
        }
        rows.push(row(cells).toned(tone));
    }
    let mut columns = vec![words("fence")];
    columns.extend(report.records.iter().map(|record| words(label(record))));
    Table::new(columns, rows)
}
