//! The time to a first start, and what one fix sends.

use super::names::basis_name;
use super::{machine, unlike};
use crate::compare::{Basis, FirstStart, FirstStarts, FixSizes};
use crate::record::Record;
use crate::render::chart::{Chart, ChartRow, Ink, largest};
use crate::render::document::{Depth, Section, Table, figures, row, words};
use crate::render::number;
use crate::render::report::Report;
use crate::render::text::{join, list, list_some};

const FIX_METHOD: &str = "Modelled for the median package. An image sends the package's layer and all above it; a \
    package manager sends the one package.";

pub(super) fn finding(record: &Record) -> Option<String> {
    let model = FirstStarts::of(record)?;
    let on_basis = |basis| Vec::from_iter(model.starts.iter().filter(|start| start.basis == basis));
    let [with_base, above_base] = Basis::BOTH.map(on_basis);
    let (starts, counting) = match above_base.len() > with_base.len() {
        true => (above_base, "where the base system is already there"),
        false => (with_base, "with the base system"),
    };
    let speed = number::bandwidth(model.bits_per_second);
    let downloads = starts.iter().map(|start| format!("{} ({})", number::millis(start.download), start.name));
    let download = format!("A first download {counting}, modelled at {speed}, takes {}.", list_some(downloads, 3));
    let fence = starts.iter().find_map(|start| start.fence);
    let raising = fence.map(|it| format!("Isolation starts in up to {} ({}).", number::millis(it.median_ms), it.fence));
    Some(join([raising, Some(download)], " "))
}

pub(super) fn sections(report: &Report) -> Vec<Section> {
    report.records.iter().filter_map(|record| section(report, record)).collect()
}

fn section(report: &Report, record: &Record) -> Option<Section> {
    let model = FirstStarts::of(record)?;
    let fence = match model.starts.iter().find_map(|start| start.fence) {
        Some(start) => {
            format!("The slowest fence that can hold a root ({}) is added to what could run in it.", start.fence)
        }
        None => "None of these could run in a fence that was measured, so no fence is added.".to_owned(),
    };
    let method = format!(
        "A model that adds up to three steps. The download is modelled at {} with nothing cached. Unpacking is the \
         measured CPU time to read the archives. {fence} A runtime overlaps some of this, and also writes the files \
         and starts the program.",
        number::bandwidth(model.bits_per_second),
    );
    let alone = Report::of_one(record);
    let with_caveat = |method: &str| join([Some(method.to_owned()), unlike::caption(&alone)], " ");
    let (starts_table, starts_chart) = starts(&model, machine::caption(&alone, &with_caveat(&method)));
    let (fixes_table, fixes_chart) = fixes(&alone, with_caveat(FIX_METHOD));
    Some(Section {
        charts: vec![starts_chart, fixes_chart],
        tables: vec![starts_table, fixes_table],
        notes: vec![method],
        ..Section::new(report.name(record, "Time to a first start, and what one fix sends"), Depth::Main)
    })
}

fn starts(model: &FirstStarts, conditions: String) -> (Table, Chart) {
    let longest = largest(model.starts.iter().map(|start| start.total.0));
    let (mut rows, mut bars) = (Vec::new(), Vec::new());
    for FirstStart { name, basis, download, unpack, fence, total } in &model.starts {
        let raising = fence.map(|fence| fence.median_ms);
        let cells = [
            name.clone(),
            number::millis(*download),
            unpack.map_or("not measured".to_owned(), number::millis),
            raising.map_or("none fits".to_owned(), number::millis),
            number::millis(*total),
        ];
        rows.push(row(cells).with_bar([total.0, 0.0], longest).under(basis_name(*basis)));

        let left_out = [unpack.is_none().then_some("unpacking"), raising.is_none().then_some("a fence")];
        let left_out = Some(list(left_out.into_iter().flatten())).filter(|steps| !steps.is_empty());
        let value = join([Some(number::millis(*total)), left_out], " without ");
        let (unpacking, raising) = (unpack.unwrap_or_default(), raising.unwrap_or_default());
        let parts = [(Ink::Outline, download.0), (Ink::Main, unpacking.0), (Ink::Up, raising.0)];
        bars.push(ChartRow::bar(format!("{name}, {}", basis_name(*basis)), value, parts));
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

fn fixes(report: &Report, conditions: String) -> (Table, Chart) {
    let weighed = report.weighed();
    let fixes: Vec<_> = weighed.iter().filter_map(|each| Some((&each.name, FixSizes::of(each.parcel)?))).collect();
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
