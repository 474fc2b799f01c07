//! A catalogue's JSON, one record at a time.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, BufReader, Read};

use anyhow::{Result, anyhow};
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::record::Bytes;
use crate::weigh::install::freebsd::limits;

#[derive(Clone, Copy)]
pub enum Format {
    /// `data`: one object, with the records in its array `packages`.
    Data,
    /// `packagesite.yaml`: a record a line.
    Lines,
}

/// A record, under pkg's names.
#[derive(Deserialize)]
pub(super) struct Manifest {
    pub name: String,
    pub version: String,
    pub origin: Option<String>,
    pub abi: Option<String>,
    pub arch: Option<String>,
    pub pkgsize: Option<Bytes>,
    pub flatsize: Option<Bytes>,
    pub repopath: Option<String>,
    pub path: Option<String>,
    pub sum: Option<String>,
    #[serde(default)]
    pub deps: BTreeMap<String, IgnoredAny>,
    #[serde(default)]
    pub requires: Vec<String>,
    #[serde(default)]
    pub provides: Vec<String>,
    #[serde(default)]
    pub shlibs_required: Vec<String>,
    #[serde(default)]
    pub shlibs_provided: Vec<String>,
    #[serde(default)]
    pub annotations: Annotations,
}

#[derive(Default, Deserialize)]
pub(super) struct Annotations {
    pub flavor: Option<String>,
}

type Take<'a> = &'a mut dyn FnMut(Manifest) -> Result<()>;

pub(super) fn each_manifest(payload: &mut dyn Read, format: Format, take: Take) -> Result<()> {
    let since_record = Cell::new(0);
    let metered = BufReader::with_capacity(64 << 10, Metered { payload, since_record: &since_record });
    let mut json = serde_json::Deserializer::from_reader(metered);
    let take = &mut |manifest| {
        since_record.set(0);
        take(manifest)
    };
    match format {
        Format::Data => {
            json.deserialize_map(Data(take)).map_err(explain)?;
            json.end().map_err(explain)?;
        }
        Format::Lines => {
            for manifest in json.into_iter() {
                take(manifest.map_err(explain)?)?;
            }
        }
    }
    Ok(())
}

fn explain(error: serde_json::Error) -> anyhow::Error {
    if error.is_io() {
        return io::Error::from(error).into();
    }
    // The parser quotes a misplaced string whole.
    let words = error.to_string();
    anyhow!("its records cannot be read: {words:.300}")
}

/// Fails when too much goes by without a record's end.
struct Metered<'a> {
    payload: &'a mut dyn Read,
    since_record: &'a Cell<u64>,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        limits::RECORD.check(self.since_record.get())?;
        let count = self.payload.read(buffer)?;
        self.since_record.set(self.since_record.get() + count as u64);
        Ok(count)
    }
}

struct Data<'a>(Take<'a>);

impl<'de> Visitor<'de> for Data<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object with an array of packages")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if key == "packages" {
                map.next_value_seed(Records(self.0))?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

struct Records<'a>(Take<'a>);

impl<'de> DeserializeSeed<'de> for Records<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Records<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array of packages")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut records: A) -> Result<(), A::Error> {
        while let Some(manifest) = records.next_element()? {
            self.0(manifest).map_err(|error| A::Error::custom(format!("{error:#}")))?;
        }
        Ok(())
    }
}
