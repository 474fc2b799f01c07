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
mod report;
mod text;
mod treemap;
mod view;

pub use format::Format;
pub(crate) use format::{FORMATS, Style};
pub(crate) use report::Report;
pub(crate) use text::printable;
pub(crate) use view::budget_complaint;
