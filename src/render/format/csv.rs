//! CSV: one table of unrounded figures. The `kind` column says what each row is.

use serde::Serialize;
use serde_json::{Value, json};

use super::Style;
use crate::record::{Gap, Parcel, Quantity, Reading, Record};
use crate::render::published::STUDIES;
use crate::render::{Report, printable, view};

/// Columns and their values. Rows of one kind have the same columns, and the header is their union.
type Row = Vec<(&'static str, Value)>;

macro_rules! row {
    ($($column:ident: $value:expr),* $(,)?) => { vec![$((stringify!($column), json!($value))),*] };
}

pub(super) fn write(report: &Report, _: Style) -> String {
    let rows = rows(report);
    let mut columns = vec!["kind"];
    for (column, _) in rows.iter().flatten() {
        if !columns.contains(column) {
            columns.push(column);
        }
    }
    columns.sort_by_key(|column| ["partial", "machine"].contains(column));
    let value = |row: &Row, column| row.iter().find(|(name, _)| *name == column).map(|(_, value)| cell(value));
    let mut writer = csv::Writer::from_writer(Vec::new());
    let written = writer.write_record(&columns).and_then(|()| {
        let cells = |row| columns.iter().map(move |&column| value(row, column).unwrap_or_default());
        rows.iter().try_for_each(|row| writer.write_record(cells(row)))
    });
    let bytes = written.ok().and_then(|()| writer.into_inner().ok()).expect("rows of one length fit in memory");
    String::from_utf8_lossy(&bytes).into_owned()
}

pub(super) fn is_own(ends: &str) -> bool {
    ends.starts_with("kind,")
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => defused(&printable(text)),
        figure => figure.to_string(),
    }
}

/// With the apostrophe that keeps a spreadsheet from reading it as a formula.
fn defused(text: &str) -> String {
    // Spreadsheets in East Asian locales take the full-width signs too.
    const FORMULA_SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    let defuse = |cell: &str| {
        let start = cell.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        if start.starts_with(FORMULA_SIGNS) { format!("'{cell}") } else { cell.to_owned() }
    };
    // Spreadsheets in many locales also start a cell after a semicolon.
    let cells: Vec<String> = text.split(';').map(defuse).collect();
    cells.join(";")
}

fn rows(report: &Report) -> Vec<Row> {
    let mut rows = Vec::new();
    if let Some(diff) = report.diff {
        rows.extend(diff.changes.iter().map(|change| {
            let [old, new] = [change.old, change.new].map(|side| side.map(|reading| whole(reading.value)));
            let sides = row![kind: "change", name: change.subject, probe: change.probe, quantity: change.quantity,
                unit: change.quantity.unit(), old: old, new: new];
            [sides, reading("growth", change.growth), row![moved: change.moved, reason: change.reason]].concat()
        }));
        rows.extend(diff.packages.iter().map(|package| {
            row![kind: "package", name: package.name, parcel: package.parcel, old: package.old_version,
                new: package.new_version, growth: package.growth_bytes.map(|bytes| whole(bytes as f64))]
        }));
        rows.iter_mut().for_each(|row| row.extend(row![partial: diff.partial]));
    } else {
        for record in report.records {
            let label = if report.is_of_several() { row![record: record.label] } else { Vec::new() };
            let conditions = row![partial: record.partial, machine: view::machine_conditions(record)];
            let own = fence_rows(record).chain(parcel_rows(record)).chain(host_rows(record));
            rows.extend(own.map(|row| [label.clone(), row, conditions.clone()].concat()));
        }
    }
    rows.extend(report.checks.iter().map(|check| {
        let budget = row![kind: "budget", name: check.subject, budget: check.budget, status: check.outcome,
            unit: check.unit, limit: whole(check.limit), reason: check.reason];
        [budget, reading("value", check.figure)].concat()
    }));
    for study in STUDIES.iter().filter(|_| report.published) {
        rows.extend(
            study.figures.iter().map(
                |figure| row![kind: "published", name: figure.what, value: figure.figure, machine: study.conditions],
            ),
        );
    }
    rows
}

fn fence_rows(record: &Record) -> impl Iterator<Item = Row> {
    let protocol = record.fence.as_ref().map(|run| run.protocol);
    let results = record.results().iter().map(move |result| {
        let [low, high] = ends(result.ci95_pct);
        row![kind: "result", fence: result.fence, probe: result.probe, status: result.status, host_ns: result.host_ns,
            fenced_ns: result.fenced_ns, overhead_pct: result.overhead_pct, ci95_low_pct: low, ci95_high_pct: high,
            verdict: result.verdict, protocol: protocol, reason: result.reason]
    });
    let first_runs = record.results().iter().filter_map(|result| {
        let first = result.first_run?;
        Some(row![kind: "first_run", fence: result.fence, probe: result.probe, host_ns: first.host_ns,
            fenced_ns: first.fenced_ns, overhead_pct: first.overhead_pct, ci95_low_pct: first.ci95_pct[0],
            ci95_high_pct: first.ci95_pct[1]])
    });
    results.chain(first_runs).chain(record.cold_starts().iter().map(|start| {
        let [low, high] = ends(start.ci95_ms);
        row![kind: "cold_start", fence: start.fence, median_ms: start.median_ms, ci95_low_ms: low, ci95_high_ms: high]
    }))
}

fn parcel_rows(record: &Record) -> impl Iterator<Item = Row> {
    let totals = record.parcels.iter().map(|parcel| {
        let [download, installed, packages, executables] =
            Quantity::OF_PARCELS.map(|quantity| quantity.of(parcel).ok());
        let needed = parcel.needed.as_ref();
        row![kind: "parcel", name: parcel.name, platform: parcel.platform, download_bytes: download,
            installed_bytes: installed, packages: packages, executables: executables,
            needed_bytes: needed.map(|needed| needed.bytes), needed_packages: needed.and_then(|needed| needed.packages),
            digest: parcel.digest, gaps: gaps(&parcel.gaps)]
    });
    totals.chain(record.parcels.iter().flat_map(content_rows))
}

fn content_rows(parcel: &Parcel) -> impl Iterator<Item = Row> {
    let layers = parcel.layers.iter().map(|layer| {
        row![kind: "layer", parcel: parcel.name, digest: layer.digest, download_bytes: layer.download_bytes,
            file_bytes: layer.file_bytes, hidden_bytes: layer.hidden_bytes, instruction: layer.instruction]
    });
    layers.chain(parcel.packages.iter().flat_map(|packages| &packages.items).map(|package| {
        row![kind: "package", parcel: parcel.name, name: package.name, version: package.version,
            download_bytes: package.download_bytes, installed_bytes: package.installed_bytes,
            reship_bytes: package.reship_bytes, needed: package.needed]
    }))
}

/// Only where the machine is the subject. Elsewhere the `machine` column carries its conditions.
fn host_rows(record: &Record) -> impl Iterator<Item = Row> {
    let host = &record.host;
    let properties =
        view::machine_facts(record).into_iter().map(|fact| row![kind: "host", name: fact.name, value: fact.text]);
    let mitigations = host.mitigations.iter().map(|(name, state)| row![kind: "mitigation", name: name, value: state]);
    let warnings =
        host.warnings.iter().map(|warning| row![kind: "warning", reason: warning.condition, remedy: warning.remedy]);
    let offers = record.offers.iter().map(|offer| {
        row![kind: "offer", name: offer.fence, value: offer.available, reason: offer.reason, remedy: offer.remedy]
    });
    properties.chain(mitigations).chain(warnings).chain(offers).filter(|_| view::is_of_machine(record))
}

fn reading(column: &'static str, reading: Option<Reading>) -> Row {
    let [low, high] = ends(reading.and_then(|reading| reading.ci95));
    [vec![(column, json!(reading.map(|reading| whole(reading.value))))], row![ci95_low: low, ci95_high: high]].concat()
}

fn ends<T: Serialize>(interval: Option<[T; 2]>) -> [Option<T>; 2] {
    interval.map_or([None, None], |ends| ends.map(Some))
}

/// Bytes and counts are written without a decimal point.
fn whole(value: f64) -> Value {
    if value == value as i64 as f64 { json!(value as i64) } else { json!(value) }
}

fn gaps(gaps: &[Gap]) -> String {
    gaps.iter().map(|gap| format!("{}: {}", gap.field, gap.reason)).collect::<Vec<_>>().join(" / ")
}
