//! The two halves in one unit: the time to a first start, and what one fix sends.

use super::contents::items;
use super::{cell, machine, unlike};
use crate::record::{Bytes, CONTROL, ColdStart, Millis, Parcel, Record};
use crate::render::chart::{Chart, ChartRow, Ink, largest};
use crate::render::document::{Depth, Section, Table, figures, row, words};
use crate::render::text::{join, list_some};
use crate::render::{Report, number};

const DEFAULT_BITS_PER_SECOND: u64 = 100_000_000;

/// A record that has both halves.
struct Model<'a> {
    bits_per_second: u64,
    /// The slowest fence to start. Every parcel gets the same one, so that neither side is favoured.
    fence: &'a ColdStart,
    starts: Vec<Start<'a>>,
}

struct Start<'a> {
    parcel: &'a Parcel,
    download: Millis,
    unpack: Option<Millis>,
    total: Millis,
}

impl<'a> Model<'a> {
    fn of(record: &'a Record) -> Option<Self> {
        let fences = record.cold_starts().iter().filter(|start| start.fence != CONTROL);
        let fence = fences.max_by(|a, b| a.median_ms.0.total_cmp(&b.median_ms.0))?;
        let bits_per_second = record.bandwidth_bps.map_or(DEFAULT_BITS_PER_SECOND, u64::from);
        let starts = Vec::from_iter(record.parcels.iter().filter_map(|parcel| {
            let download = Millis(parcel.download_bytes?.0 as f64 * 8e3 / bits_per_second as f64);
            let unpack = parcel.unpack_ms.or(parcel.live.as_ref().map(|live| live.install_ms));
            let total = Millis(download.0 + unpack.unwrap_or_default().0 + fence.median_ms.0);
            Some(Start { parcel, download, unpack, total })
        }));
        (!starts.is_empty()).then_some(Self { bits_per_second, fence, starts })
    }

    fn speed(&self) -> String {
        number::bandwidth(self.bits_per_second)
    }
}

pub(super) fn finding(record: &Record) -> Option<String> {
    let model = Model::of(record)?;
    let downloads =
        model.starts.iter().map(|start| format!("{} ({})", number::millis(start.download), start.parcel.name));
    let (fence, raising) = (&model.fence.fence, number::millis(model.fence.median_ms));
    let (speed, downloads) = (model.speed(), list_some(downloads, 3));
    Some(format!(
        "Fences start in up to {raising} ({fence}). A first download, modelled at {speed}, takes {downloads}."
    ))
}

/// What a fix sends again for the least, the median and the most costly package.
pub(super) fn fix_sizes(parcel: &Parcel) -> Option<[Bytes; 3]> {
    let mut sizes: Vec<_> = items(parcel).iter().filter_map(|package| package.reship_bytes).collect();
    sizes.sort();
    Some([*sizes.first()?, sizes[sizes.len() / 2], *sizes.last()?])
}

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let section = |record: &Record, model: Model| {
        let method = format!(
            "A model that adds three steps. The download is modelled at {} with nothing cached. Unpacking (CPU time to \
             read the archives) and the slowest fence ({}) are measured. A runtime overlaps some of this, and also \
             writes the files and starts the program.",
            model.speed(),
            model.fence.fence,
        );
        let unlike = unlike::caption(&Report::of(std::slice::from_ref(record)));
        let caption = |method: &str| join([Some(method.to_owned()), unlike.clone()], " ");
        let conditions = machine::caption(&Report::of(std::slice::from_ref(record)), &caption(&method));
        let (starts, starts_chart) = starts(&model, conditions);
        let (fixes, fixes_chart) = fixes(&model, caption(FIX));
        let title = report.name(record, "Time to a first start, and what one fix sends");
        Section {
            charts: vec![starts_chart, fixes_chart],
            tables: vec![starts, fixes],
            notes: vec![method],
            ..Section::new(title, Depth::Main)
        }
    };
    report.records.iter().filter_map(|record| Some(section(record, Model::of(record)?))).collect()
}

const FIX: &str =
    "Modelled for the median package. An image sends the package's layer and all above it; pkg sends the one package.";

fn starts(model: &Model, conditions: String) -> (Table, Chart) {
    let (raising, longest) = (model.fence.median_ms, largest(model.starts.iter().map(|start| start.total.0)));
    let rows = model.starts.iter().map(|start| {
        let unpack = start.unpack.map_or("not measured".to_owned(), number::millis);
        let [download, raising, total] = [start.download, raising, start.total].map(number::millis);
        row([start.parcel.name.clone(), download, unpack, raising, total]).with_bar([start.total.0, 0.0], longest)
    });
    let titles = ["download (modelled)", "unpack", "fence", "sum"];
    let table = Table::new([words("first start (model)")].into_iter().chain(titles.map(figures)), rows);
    let bars = model.starts.iter().map(|start| {
        let lacking = if start.unpack.is_none() { " without unpacking" } else { "" };
        let parts =
            [(Ink::Outline, start.download.0), (Ink::Main, start.unpack.unwrap_or_default().0), (Ink::Up, raising.0)];
        ChartRow::bar(&start.parcel.name, format!("{}{lacking}", number::millis(start.total)), parts)
    });
    let legend = [(Ink::Outline, "download, modelled"), (Ink::Main, "unpack, measured"), (Ink::Up, "fence, measured")];
    (table, Chart::of_bars("Time to a first start, modelled", conditions, bars).with_legend(&legend))
}

fn fixes(model: &Model, conditions: String) -> (Table, Chart) {
    let sizes =
        Vec::from_iter(model.starts.iter().filter_map(|start| Some((&start.parcel.name, fix_sizes(start.parcel)?))));
    let heaviest = largest(sizes.iter().map(|(_, [_, median, _])| median.0 as f64));
    let rows = sizes.iter().map(|&(name, [least, median, most])| {
        let range = cell((least != most).then_some([least, most]), |ends| ends.map(number::bytes).join(" to "));
        row([name.clone(), number::bytes(median), range]).with_bar([median.0 as f64, 0.0], heaviest)
    });
    let table = Table::new([words("one fix (modelled)"), figures("median package"), figures("any package")], rows);
    let bars = sizes
        .iter()
        .map(|&(name, [_, median, _])| ChartRow::bar(name, number::bytes(median), [(Ink::Outline, median.0 as f64)]));
    (
        table,
        Chart::of_bars("What one fix sends to each host", conditions, bars).with_legend(&[(Ink::Outline, "modelled")]),
    )
}
