//! The output formats. A new one is a file here and an entry in [`FORMATS`].

mod csv;
mod html;
mod json;
mod markdown;
mod table;

use super::Report;
use crate::Record;

/// The first is the default.
pub(crate) const FORMATS: &[Format] = &[
    Format { name: "table", extensions: &["txt"], writer: table::write },
    Format { name: "json", extensions: &["json"], writer: json::write },
    Format { name: "markdown", extensions: &["md"], writer: markdown::write },
    Format { name: "csv", extensions: &["csv"], writer: csv::write },
    Format { name: "html", extensions: &["html", "htm"], writer: html::write },
];

/// A way to write a record. The default is the terminal's table.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    pub(crate) name: &'static str,
    pub(crate) extensions: &'static [&'static str],
    writer: fn(&Report, Style) -> String,
}

/// The choices that a terminal leaves open.
#[derive(Clone, Copy, Default)]
pub(crate) struct Style {
    pub colour: bool,
    pub details: bool,
}

impl Default for Format {
    fn default() -> Self {
        FORMATS[0]
    }
}

impl Format {
    /// `table`, `json`, `markdown`, `csv` or `html`, or the format of a file extension such as `md`.
    pub fn named(name: &str) -> Option<Self> {
        let matches = |known: &&str| known.eq_ignore_ascii_case(name);
        FORMATS.iter().copied().find(|format| matches(&format.name) || format.extensions.iter().any(matches))
    }

    /// The record in this format, without colour.
    pub fn render(&self, record: &Record) -> String {
        self.write(&Report::of(std::slice::from_ref(record)), Style::default())
    }

    pub(crate) fn write(&self, report: &Report, style: Style) -> String {
        (self.writer)(report, style)
    }
}
