//! Records as people read them.
//!
//! ```
//! use isoprof::render::Format;
//!
//! let saved = r#"{"schema": 1, "host": {}, "parcels": [{"name": "app", "download_bytes": 2500000}]}"#;
//! let records = isoprof::record::read(saved.as_bytes()).unwrap();
//! let markdown = Format::named("markdown").unwrap().render(&records[0]);
//! assert!(markdown.contains("2.50 MB"));
//! ```

// `view` puts a report into words once, as a `document`. Each file in `format` only lays that out.
mod chart;
mod document;
mod format;
mod number;
mod published;
mod text;
mod view;

use crate::Record;
use crate::record::budget::Check;
use crate::record::diff::Diff;

pub use format::Format;
pub(crate) use format::{FORMATS, Style};
pub(crate) use text::printable;
pub(crate) use view::budget_complaint;

/// Everything that one command shows.
#[derive(Clone, Copy)]
pub(crate) struct Report<'a> {
    pub records: &'a [Record],
    /// What changed from the first record to the second.
    pub diff: Option<&'a Diff>,
    pub checks: &'a [Check],
    /// The published figures are shown too.
    pub published: bool,
}

impl<'a> Report<'a> {
    pub fn of(records: &'a [Record]) -> Self {
        Self { records, diff: None, checks: &[], published: false }
    }

    fn is_of_several(&self) -> bool {
        self.records.len() > 1
    }

    /// `name`, with its record's label where there are several.
    pub fn name(&self, record: &Record, name: &str) -> String {
        if self.is_of_several() { format!("{}: {name}", label(record)) } else { name.to_owned() }
    }
}

fn label(record: &Record) -> &str {
    record.label.as_deref().unwrap_or_default()
}
