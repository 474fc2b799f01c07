//! JSON: the record itself, or several under `records`, with what the command adds beside it.

use serde::Serialize;

use super::style::Style;
use crate::compare::{Check, Diff};
use crate::record::{Record, SCHEMA};
use crate::render::published::{STUDIES, Study};
use crate::render::report::Report;
use crate::render::text;

#[derive(Serialize)]
struct Envelope<'a> {
    #[serde(flatten)]
    body: Body<'a>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    budgets: &'a [Check],
    #[serde(skip_serializing_if = "Option::is_none")]
    published: Option<&'static [Study]>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Body<'a> {
    One(&'a Record),
    Several { schema: u32, records: &'a [Record] },
    Diff { schema: u32, diff: &'a Diff, records: &'a [Record] },
}

impl<'a> Body<'a> {
    fn of(records: &'a [Record]) -> Self {
        match records {
            [record] => Self::One(record),
            _ => Self::Several { schema: SCHEMA, records },
        }
    }
}

const SERIALISES: &str = "a record's maps have string keys";

pub(super) fn write(report: &Report, _: Style) -> String {
    let body = match report.diff {
        Some(diff) => Body::Diff { schema: SCHEMA, diff, records: report.records },
        None => Body::of(report.records),
    };
    let envelope = Envelope { body, budgets: report.checks, published: report.published.then_some(STUDIES) };
    pretty(&envelope)
}

/// Indented, and harmless in a terminal.
pub(super) fn pretty(document: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(document).expect(SERIALISES);
    escaped(&json, |c| c != '\n' && text::is_unprintable(c)) + "\n"
}

pub(super) fn is_own(ends: &str) -> bool {
    ends.starts_with("{\n  \"schema\": ")
}

/// The records, as JSON that cannot end the script element around it.
pub(super) fn embeddable(records: &[Record]) -> String {
    let json = serde_json::to_string(&Body::of(records)).expect(SERIALISES);
    escaped(&json, |c| c == '<' || text::is_unprintable(c))
}

/// JSON allows characters in a string that a terminal or a browser would act on.
fn escaped(json: &str, needs_escape: fn(char) -> bool) -> String {
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if needs_escape(c) { safe += &format!("\\u{:04x}", u32::from(c)) } else { safe.push(c) }
    }
    safe
}
