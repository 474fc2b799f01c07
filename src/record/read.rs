//! Saved records, read back from JSON or from a page that embeds them.

use std::io::{self, Read};

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;

use super::migrate;
use super::missing::Presence;
use super::run::{Record, SCHEMA};

/// The tag after which a page holds its records, with every `<` escaped.
pub(crate) const EMBEDDING: &str = r#"<script type="application/json" id="isoprof-record">"#;

/// The most bytes in a file of records. isoprof writes no larger one.
pub(crate) const LARGEST_FILE: u64 = 2 << 30;

/// A file that shows no sign of JSON or HTML this early is not read to its end.
const GLANCE_BYTES: u64 = 1 << 20;

/// Why a saved record could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The input could not be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The input is past the limit.
    #[error("it is larger than {} GiB, the limit for a file of records", LARGEST_FILE >> 30)]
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
struct Collection<T> {
    records: Vec<T>,
}

/// Reads what isoprof saved as JSON or HTML: one record, or the several of a `report` or `diff`.
pub fn read(input: impl Read) -> Result<Vec<Record>, ReadError> {
    let bytes = read_bounded(input)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let json = json_in(&text)?;

    let outline = Outline::of(json)?;
    let is_single = outline.host.is_some();
    if !is_single {
        let list = outline.records.ok_or(ReadError::NoRecord)?;
        for member in serde_json::from_str::<Vec<&RawValue>>(list.get())? {
            Outline::of(member.get())?;
        }
    }

    let mut records: Vec<Record> = parse(json, is_single)?;
    let presences: Vec<Presence> = parse(json, is_single)?;
    for (record, presence) in records.iter_mut().zip(&presences) {
        presence.mark_unknown(record);
        migrate::fill_later_fields(record);
    }
    if records.is_empty() { Err(ReadError::NoRecord) } else { Ok(records) }
}

fn read_bounded(input: impl Read) -> Result<Vec<u8>, ReadError> {
    let mut input = input.take(LARGEST_FILE + 1);
    let mut bytes = Vec::new();
    input.by_ref().take(GLANCE_BYTES).read_to_end(&mut bytes)?;
    let (start, ..) = encoding_rs::UTF_8.decode(&bytes);
    if !start.trim_start().starts_with(['{', '<']) {
        return Err(ReadError::NoRecord);
    }
    input.read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST_FILE { Err(ReadError::TooLarge) } else { Ok(bytes) }
}

fn parse<T: DeserializeOwned>(json: &str, is_single: bool) -> serde_json::Result<Vec<T>> {
    if is_single {
        return Ok(vec![serde_json::from_str(json)?]);
    }
    let collection: Collection<T> = serde_json::from_str(json)?;
    Ok(collection.records)
}

fn json_in(text: &str) -> Result<&str, ReadError> {
    if text.trim_start().starts_with('{') {
        return Ok(text);
    }
    let (_, embedded) = text.split_once(EMBEDDING).ok_or(ReadError::NoRecord)?;
    Ok(embedded.split_once('<').map_or(embedded, |(json, _)| json))
}
