//! The output formats. A new one is a file here and an entry in [`FORMATS`].

mod abridge;
mod csv;
mod cyclonedx;
mod html;
mod json;
mod markdown;
mod style;
mod table;

use super::document::BYLINE;
use super::report::Report;
use crate::record::Record;

pub(crate) use style::Style;

/// The first is the default.
pub(crate) const FORMATS: &[Format] = &[
    Format { name: "table", extensions: &["txt"], holds_records: false, writer: table::write, is_own: has_byline },
    Format { name: "json", extensions: &["json"], holds_records: true, writer: json::write, is_own: json::is_own },
    Format { name: "markdown", extensions: &["md"], holds_records: false, writer: markdown::write, is_own: has_byline },
    Format { name: "csv", extensions: &["csv"], holds_records: false, writer: csv::write, is_own: csv::is_own },
    Format {
        name: "html",
        extensions: &["html", "htm"],
        holds_records: true,
        writer: html::write,
        is_own: html::is_own,
    },
    BILL_OF_MATERIALS,
];

const BILL_OF_MATERIALS: Format = Format {
    name: "cyclonedx",
    extensions: &["cdx.json", "cdx"],
    holds_records: false,
    writer: cyclonedx::write,
    is_own: cyclonedx::is_own,
};

/// A way to write a record. The default is the terminal's table.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    pub(crate) name: &'static str,
    pub(crate) extensions: &'static [&'static str],
    /// `record::read` opens what it writes.
    pub(crate) holds_records: bool,
    writer: fn(&Report, Style) -> String,
    /// Tells from a file's start and end whether this format wrote it.
    pub(crate) is_own: fn(&str) -> bool,
}

fn has_byline(ends: &str) -> bool {
    ends.contains(BYLINE)
}

impl Default for Format {
    fn default() -> Self {
        FORMATS[0]
    }
}

impl Format {
    /// `table`, `json`, `markdown`, `csv`, `html` or `cyclonedx`, or the format of a file extension such as `md`.
    pub fn named(name: &str) -> Option<Self> {
        let matches = |known: &&str| known.eq_ignore_ascii_case(name);
        FORMATS.iter().copied().find(|format| matches(&format.name) || format.extensions.iter().any(matches))
    }

    /// It writes packages, and nothing of fences or machines.
    pub(crate) fn needs_parcels(&self) -> bool {
        self.name == BILL_OF_MATERIALS.name
    }

    /// The record in this format, without colour.
    pub fn render(&self, record: &Record) -> String {
        self.write(&Report::of_one(record), Style::default())
    }

    pub(crate) fn write(&self, report: &Report, style: Style) -> String {
        (self.writer)(report, style)
    }
}
