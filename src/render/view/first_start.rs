//! The time to a first start, and what one fix sends.

use super::{machine, unlike};
use crate::compare::{FirstStarts, FixSizes};
use crate::record::Record;
use crate::render::chart::{Chart, ChartRow, Ink, largest};
use crate::render::document::{Depth, Section, Table, figures, row, words};
use crate::render::number;
use crate::render::report::Report;
use crate::render::text::{join, list_some};

const FIX_METHOD: &str =
    "Modelled for the median package. An image sends the package's layer and all above it; pkg sends the one package.";

pub(super) fn finding(record: &Record) -> Option<String> {
    let model = FirstStarts::of(record)?;
    let fence = &model.fence.fence;
    let raising = number::millis(model.fence.median_ms);
    let speed = number::bandwidth(model.bits_per_second);
    let downloads =
        model.starts.iter().map(|start| format!("{} ({})", number::millis(start.download), start.parcel.name));
    let downloads = list_some(downloads, 3);
    Some(format!(
        "Fences start in up to {raising} ({fence}). A first download, modelled at {speed}, takes {downloads}."
    ))
}

pub(super) fn sections(report: &Report) -> Vec<Section> {
    report.records.iter().filter_map(|record| section(report, record)).collect()
}

fn section(report: &Report, record: &Record) -> Option<Section> {
    let model = FirstStarts::of(record)?;
    let method = format!(
        "A model that adds three steps. The download is modelled at {} with nothing cached. Unpacking (CPU time to \
         read the archives) and the slowest fence ({}) are measured. A runtime overlaps some of this, and also \
         writes the files and starts the program.",
        number::bandwidth(model.bits_per_second),
        model.fence.fence,
    );
    let alone = Report::of_one(record);
    let with_caveat = |method: &str| join([Some(method.to_owned()), unlike::caption(&alone)], " ");
    let (starts_table, starts_chart) = starts(&model, machine::caption(&alone, &with_caveat(&method)));
    let (fixes_table, fixes_chart) = fixes(&model, with_caveat(FIX_METHOD));
    Some(Section {
        charts: vec![starts_chart, fixes_chart],
        tables: vec![starts_table, fixes_table],
        notes: vec![method],
        ..Section::new(report.name(record, "Time to a first start, and what one fix sends"), Depth::Main)
    })
}

fn starts(model: &FirstStarts, conditions: String) -> (Table, Chart) {
    let raising = model.fence.median_ms;
    let longest = largest(model.starts.iter().map(|start| start.total.0));
    let (mut rows, mut bars) = (Vec::new(), Vec::new());
    for start in &model.starts {
        let name = &start.parcel.name;
        let total = number::millis(start.total);
        let unpack = start.unpack.map_or("not measured".to_owned(), number::millis);
        let cells = [name.clone(), number::millis(start.download), unpack, number::millis(raising), total.clone()];
        rows.push(row(cells).with_bar([start.total.0, 0.0], longest));

        let value = if start.unpack.is_some() { total } else { format!("{total} without unpacking") };
        let unpacking = start.unpack.unwrap_or_default();
        let parts = [(Ink::Outline, start.download.0), (Ink::Main, unpacking.0), (Ink::Up, raising.0)];
        bars.push(ChartRow::bar(name, value, parts));
    }
    let columns = [
        words("first start (model)"),
        figures("download (modelled)"),
        figures("unpack"),
        figures("fence"),
        figures("sum"),
    ];
    let legend = [(Ink::Outline, "download, modelled"), (Ink::Main, "unpack, measured"), (Ink::Up, "fence, measured")];
    let chart = Chart::of_bars("Time to a first start, modelled", conditions, bars).with_legend(&legend);
    (Table::new(columns, rows), chart)
}

fn fixes(model: &FirstStarts, conditions: String) -> (Table, Chart) {
    let parcels = model.starts.iter().map(|start| start.parcel);
    let fixes: Vec<_> = parcels.filter_map(|parcel| Some((&parcel.name, FixSizes::of(parcel)?))).collect();
    let heaviest = largest(fixes.iter().map(|(_, fix)| fix.median.0 as f64));
    let (mut rows, mut bars) = (Vec::new(), Vec::new());
    for (name, FixSizes { least, median, most }) in fixes {
        let range =
            if least == most { String::new() } else { format!("{} to {}", number::bytes(least), number::bytes(most)) };
        rows.push(row([name.clone(), number::bytes(median), range]).with_bar([median.0 as f64, 0.0], heaviest));
        bars.push(ChartRow::bar(name, number::bytes(median), [(Ink::Outline, median.0 as f64)]));
    }
    let table = Table::new([words("one fix (modelled)"), figures("median package"), figures("any package")], rows);
    let chart = Chart::of_bars("What one fix sends to each host", conditions, bars);
    (table, chart.with_legend(&[(Ink::Outline, "modelled")]))
}
