//! A real `pkg install` beside the catalogue's prediction.

use crate::compare::{Quantity, Unit};
use crate::record::{LiveInstall, LiveService, Millis, Parcel};
use crate::render::document::{Depth, Section, Table, Tone, cell, fact, figures, row, words};
use crate::render::number;
use crate::render::report::Report;
use crate::render::text::{join, list_some};

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let mut sections = Vec::new();
    for (record, parcel) in report.each(|record| &record.parcels) {
        let Some(live) = &parcel.live else { continue };
        let title = format!("{}, installed in a jail", report.name(record, &parcel.name));
        let mut section = Section::of_table(title, Depth::Main, comparison(parcel, live));
        section.facts = vec![
            fact("Prediction", if live.matches_prediction { "matched" } else { "did not match" }),
            fact("Time", time(live)),
            fact("Added", list_some(&live.packages, 12)),
        ];
        for each in &live.services {
            section.facts.push(fact(format!("Service {}", each.name), service(each)));
        }
        sections.push(section);
    }
    sections
}

fn comparison(parcel: &Parcel, live: &LiveInstall) -> Table {
    let findings = [
        (Quantity::Download, live.download_bytes.0),
        (Quantity::Installed, live.installed_bytes.0),
        (Quantity::Packages, live.packages.len() as u64),
        (Quantity::Executables, live.executables),
    ];
    let mut rows = Vec::new();
    for (quantity, found) in findings {
        let predicted = quantity.of(parcel).ok();
        let unit = if quantity.unit() == Unit::Bytes { " bytes" } else { "" };
        let tone = if predicted.is_some_and(|predicted| predicted != found) { Tone::Up } else { Tone::Plain };
        let cells = [format!("{}{unit}", quantity.name()), cell(predicted, number::count), number::count(found)];
        rows.push(row(cells).toned(tone));
    }
    Table::new([words(""), figures("predicted"), figures("live")], rows)
}

fn time(live: &LiveInstall) -> String {
    let install = format!("{} to install", number::millis(live.install_ms));
    let Some(fetch) = live.fetch_ms else { return install };
    let total = number::millis(Millis(fetch.0 + live.install_ms.0));
    format!("{total}: {} to fetch and {install}", number::millis(fetch))
}

fn service(service: &LiveService) -> String {
    let start = service.start_ms.map(|time| format!("starts in {}", number::millis(time)));
    let resident = service.resident_bytes.map(|size| format!("{} resident", number::bytes(size)));
    join([start, resident, service.reason.clone()], ", ")
}
