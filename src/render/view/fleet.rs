//! Several records, and what differs between their machines.

use super::parcels::{compared, is_weighed, parcels};
use super::verdicts::protocol_name;
use super::{cell, distinct, each, grouped, headline_of, machine};
use crate::record::{Parcel, Record};
use crate::render::document::{Depth, Fact, Headline, Section, Table, Tone, fact, row, words};
use crate::render::text::{counted, list, list_some};
use crate::render::{Report, label};

/// With more records than this, the headline does not give each one's answer.
const MOST_ANSWERS: usize = 8;
const UNLISTED: &str = "not listed";

/// A condition that moves a timing, with each record's value. A record to which it does not apply has none.
struct Property<'a> {
    topic: &'static str,
    name: String,
    values: Vec<(String, &'a Record)>,
}

impl Property<'_> {
    fn differs(&self) -> bool {
        self.values.windows(2).any(|pair| pair[0].0 != pair[1].0)
    }
}

fn properties<'a>(report: &Report<'a>) -> Vec<Property<'a>> {
    let property = |topic, name: &str, value: &dyn Fn(&Record) -> Option<String>| {
        let values = report.records.iter().filter_map(|record| Some((value(record)?, record))).collect();
        Property { topic, name: name.to_owned(), values }
    };
    let plain = |name, value: &dyn Fn(&Record) -> Option<String>| property(name, name, value);
    let mut properties = vec![
        plain("CPU", &|record| Some(record.host.cpu.clone().unwrap_or("not known".to_owned()))),
        plain("kernel", &|record| Some(machine::system(&record.host))),
        plain("hypervisor", &|record| Some(machine::platform(&record.host))),
        plain("protocol", &|record| Some(protocol_name(record.fence.as_ref()?.protocol).to_owned())),
        plain("command", &|record| {
            Some(shell_words::join(&record.fence.as_ref()?.command)).filter(|line| !line.is_empty())
        }),
    ];
    // Two systems name their mitigations differently, so those can only be set side by side in summary.
    if distinct(report.records.iter().map(|record| &record.host.os)).len() > 1 {
        properties.push(plain("mitigations", &|record| Some(machine::mitigations(&record.host, 4))));
    } else {
        for name in distinct(report.records.iter().flat_map(|record| record.host.mitigations.keys())) {
            let state =
                |record: &Record| Some(record.host.mitigations.get(name).map_or(UNLISTED, String::as_str).to_owned());
            // A flaw that an older kernel does not list is no difference where the others are not affected.
            let matters = |record| state(record).is_some_and(|state| state != UNLISTED && state != machine::UNAFFECTED);
            properties.extend(report.records.iter().any(matters).then(|| property("mitigations", name, &state)));
        }
    }
    properties
}

/// The topics in which the records' conditions differ.
fn differences(report: &Report) -> String {
    list(distinct(properties(report).iter().filter(|property| property.differs()).map(|property| property.topic)))
}

/// For a report with timings from unlike conditions.
pub(super) fn limit(report: &Report) -> Option<Fact> {
    let differences = differences(report);
    let timed = report.records.iter().filter(|record| record.fence.is_some()).count();
    (timed > 1 && !differences.is_empty()).then(|| {
        fact(
            "Unlike runs",
            format!("the records differ in {differences}, so a gap between their timings has no one cause"),
        )
    })
}

/// The records are of parcels alone, whose weight does not depend on the machine.
fn is_of_parcels(report: &Report) -> bool {
    report.records.iter().all(|record| record.fence.is_none() && !record.parcels.is_empty())
}

pub(super) fn headline(report: &Report) -> Headline {
    let weighed = Vec::from_iter(
        each(report, parcels)
            .filter(|(_, parcel)| is_weighed(parcel))
            .map(|(record, parcel)| Parcel { name: format!("{} ({})", parcel.name, label(record)), ..parcel.clone() }),
    );
    if is_of_parcels(report) && !weighed.is_empty() {
        return Headline { answer: vec![compared(&Vec::from_iter(&weighed))], ..Headline::default() };
    }
    let records = counted(report.records.len(), "record");
    let answer = match differences(report).as_str() {
        "" => format!("{records}, alike in CPU, kernel, mitigations, hypervisor and protocol."),
        differences => format!("{records}, which differ in {differences}."),
    };
    let answers = report.records.iter().map(|record| report.name(record, &headline_of(record).answer.join(" ")));
    let findings = if report.records.len() <= MOST_ANSWERS { answers.collect() } else { Vec::new() };
    Headline { answer: vec![answer], findings, limits: Vec::from_iter(limit(report)) }
}

pub(super) fn sections(report: &Report) -> Vec<Section> {
    if is_of_parcels(report) {
        return Vec::new();
    }
    let properties = properties(report);
    let rows = properties.iter().filter(|property| property.differs()).flat_map(|property| {
        let holders = grouped(property.values.iter().map(|(value, record)| (value, label(record))));
        holders.into_iter().map(|(value, labels)| row([list_some(labels, 8), value.clone()]).under(&property.name))
    });
    let machines = Table::new([words("record"), words("value")], rows);

    let fences = distinct(report.records.iter().flat_map(|record| &record.offers).map(|offer| &offer.fence));
    let rows = fences.into_iter().filter(|_| report.is_of_several()).map(|fence| {
        let offers = report.records.iter().map(|record| record.offers.iter().find(|offer| offer.fence == *fence));
        let cells =
            offers.clone().map(|offer| cell(offer, |offer| if offer.available { "yes" } else { "no" }.to_owned()));
        let nowhere = offers.flatten().all(|offer| !offer.available);
        row([fence.clone()].into_iter().chain(cells)).toned(if nowhere { Tone::Muted } else { Tone::Plain })
    });
    let offers =
        Table::new([words("fence")].into_iter().chain(report.records.iter().map(|record| words(label(record)))), rows);
    vec![
        Section { tables: vec![machines], ..Section::new("What differs between them", Depth::Main) },
        Section { tables: vec![offers], ..Section::new("Fences that each can raise", Depth::Main) },
    ]
}
