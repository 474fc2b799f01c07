//! CSV: one table of unrounded figures. The `kind` column says what each row is.

mod rows;

use serde_json::Value;

use super::style::Style;
use crate::render::report::Report;
use crate::render::text::printable;
use rows::Row;

pub(super) fn write(report: &Report, _: Style) -> String {
    const FITS: &str = "rows of one length fit in memory";
    let rows = rows::of(report);
    let columns = columns(&rows);
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(&columns).expect(FITS);
    for row in &rows {
        let value_in = |column: &&str| row.iter().find(|(name, _)| name == column).map(|(_, value)| cell(value));
        writer.write_record(columns.iter().map(value_in).map(Option::unwrap_or_default)).expect(FITS);
    }
    String::from_utf8_lossy(&writer.into_inner().expect(FITS)).into_owned()
}

/// The union of the rows' columns. Scripts may count them, so those of the first release keep their places: `kind`, the
/// figures, and the run's conditions. All others follow.
fn columns(rows: &[Row]) -> Vec<&'static str> {
    const FIRST_KINDS: [&str; 14] = [
        "change",
        "package",
        "budget",
        "published",
        "result",
        "first_run",
        "cold_start",
        "service",
        "parcel",
        "layer",
        "host",
        "mitigation",
        "warning",
        "offer",
    ];
    const ADDED_TO_THOSE: [&str; 6] =
        ["source", "used_bytes", "used_packages", "proven", "slim_download_bytes", "slim_digest"];
    const CONDITIONS: [&str; 2] = ["partial", "machine"];
    let is_of_first_kind = |row: &&Row| {
        row.iter().any(|(column, value)| *column == "kind" && FIRST_KINDS.iter().any(|kind| value == kind))
    };
    let first = rows.iter().filter(is_of_first_kind).flatten().filter(|(column, _)| !ADDED_TO_THOSE.contains(column));
    let mut columns = vec!["kind"];
    add_columns(&mut columns, first);
    columns.sort_by_key(|column| CONDITIONS.contains(column));
    add_columns(&mut columns, rows.iter().flatten());
    columns
}

fn add_columns<'a>(columns: &mut Vec<&'static str>, cells: impl Iterator<Item = &'a (&'static str, Value)>) {
    for (column, _) in cells {
        if !columns.contains(column) {
            columns.push(column);
        }
    }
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
