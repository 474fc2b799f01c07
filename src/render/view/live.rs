//! A real `pkg install` beside the catalogue's prediction.

use super::parcels::parcels;
use super::{cell, each};
use crate::record::{LiveInstall, LiveService, Millis, Parcel, Quantity};
use crate::render::document::{Depth, Section, Table, Tone, fact, figures, row, words};
use crate::render::text::{join, list_some};
use crate::render::{Report, number};

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let section = |name: String, parcel: &Parcel, live: &LiveInstall| {
        let mut facts = vec![
            fact("Prediction", if live.matches_prediction { "matched" } else { "did not match" }),
            fact("Time", time(live)),
            fact("Added", list_some(&live.packages, 12)),
        ];
        facts.extend(live.services.iter().map(|each| fact(format!("Service {}", each.name), service(each))));
        Section {
            facts,
            tables: vec![comparison(parcel, live)],
            ..Section::new(format!("{name}, installed in a jail"), Depth::Main)
        }
    };
    each(report, parcels)
        .filter_map(|(record, parcel)| Some(section(report.name(record, &parcel.name), parcel, parcel.live.as_ref()?)))
        .collect()
}

fn comparison(parcel: &Parcel, live: &LiveInstall) -> Table {
    let found = [live.download_bytes.0, live.installed_bytes.0, live.packages.len() as u64, live.executables];
    let rows = Quantity::OF_PARCELS.into_iter().zip(found).map(|(quantity, found)| {
        let predicted = quantity.of(parcel).ok();
        let unit = if matches!(quantity, Quantity::Download | Quantity::Installed) { " bytes" } else { "" };
        row([format!("{}{unit}", quantity.name()), cell(predicted, number::count), number::count(found)])
            .toned(if predicted.is_some_and(|predicted| predicted != found) { Tone::Up } else { Tone::Plain })
    });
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
