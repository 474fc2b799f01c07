//! Saved records, read back from JSON or from a page that embeds them.

use std::io::Read;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::{Record, SCHEMA};

/// The tag after which a page holds its records, with every `<` escaped.
pub(crate) const EMBEDDING: &str = r#"<script type="application/json" id="isoprof-record">"#;

const MAX_MIB: u64 = 64;

/// Why a saved record could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The input could not be read as UTF-8 text.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The input is past the limit.
    #[error("it is larger than {MAX_MIB} MiB, the limit for a file of records")]
    TooLarge,
    /// The input holds no record.
    #[error("it holds no isoprof record; save one with -o FILE.json or -o FILE.html")]
    NoRecord,
    /// A later version of isoprof made it.
    #[error("it is a schema {0} record, and this isoprof reads up to schema {SCHEMA}; upgrade isoprof to open it")]
    NewerSchema(u64),
    /// The JSON is cut short, or a field has the wrong type.
    #[error("it is not a valid record: {0}")]
    Invalid(String),
}

impl From<serde_json::Error> for ReadError {
    fn from(error: serde_json::Error) -> Self {
        Self::Invalid(error.to_string())
    }
}

/// Just enough of any schema's document to tell what it is.
#[derive(Deserialize)]
struct Outline<'a> {
    schema: Option<u64>,
    host: Option<IgnoredAny>,
    #[serde(borrow)]
    records: Option<&'a RawValue>,
}

impl<'a> Outline<'a> {
    /// Refuses a newer schema before anything depends on its shape.
    fn of(json: &'a str) -> Result<Self, ReadError> {
        let outline: Self = serde_json::from_str(json)?;
        match outline.schema {
            None | Some(0) => Err(ReadError::NoRecord),
            Some(schema) if schema > SCHEMA.into() => Err(ReadError::NewerSchema(schema)),
            Some(_) => Ok(outline),
        }
    }
}

#[derive(Deserialize)]
struct Collection {
    records: Vec<Record>,
}

/// Reads what isoprof saved as JSON or HTML: one record, or the several of a `report` or `diff`.
pub fn read(input: impl Read) -> Result<Vec<Record>, ReadError> {
    let mut bytes = Vec::new();
    if input.take((MAX_MIB << 20) + 1).read_to_end(&mut bytes)? as u64 > MAX_MIB << 20 {
        return Err(ReadError::TooLarge);
    }
    let text = String::from_utf8(bytes).map_err(|_| std::io::Error::other("it is not UTF-8 text"))?;
    let json = json_in(text.strip_prefix('\u{feff}').unwrap_or(&text))?;

    let outline = Outline::of(json)?;
    if outline.host.is_some() {
        return Ok(vec![serde_json::from_str(json)?]);
    }
    let members: Vec<&RawValue> = serde_json::from_str(outline.records.ok_or(ReadError::NoRecord)?.get())?;
    members.iter().try_for_each(|member| Outline::of(member.get()).map(drop))?;
    let Collection { records } = serde_json::from_str(json)?;
    if records.is_empty() { Err(ReadError::NoRecord) } else { Ok(records) }
}

fn json_in(text: &str) -> Result<&str, ReadError> {
    if text.trim_start().starts_with('{') {
        return Ok(text);
    }
    let (_, embedded) = text.split_once(EMBEDDING).ok_or(ReadError::NoRecord)?;
    Ok(embedded.split_once('<').map_or(embedded, |(json, _)| json))
}
