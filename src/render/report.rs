//! What a command hands over to be shown.

use crate::compare::{Check, Diff, short_names};
use crate::record::{Parcel, Record};

/// Everything that one command shows.
#[derive(Clone, Copy)]
pub(crate) struct Report<'a> {
    pub records: &'a [Record],
    /// What changed from the first record to the second.
    pub diff: Option<&'a Diff>,
    pub checks: &'a [Check],
    /// The published figures are shown too.
    pub published: bool,
    /// The user's own heading.
    pub title: Option<&'a str>,
}

/// A parcel that has a figure.
#[derive(Clone)]
pub(super) struct Weighed<'a> {
    /// Short, and with its record's label where there are several.
    pub name: String,
    pub record: &'a Record,
    pub parcel: &'a Parcel,
}

impl<'a> Report<'a> {
    pub fn of(records: &'a [Record]) -> Self {
        let title = if let [record] = records { record.title.as_deref() } else { None };
        Self { records, diff: None, checks: &[], published: false, title }
    }

    pub fn of_one(record: &'a Record) -> Self {
        Self::of(std::slice::from_ref(record))
    }

    pub(super) fn is_of_several(&self) -> bool {
        self.records.len() > 1
    }

    /// What the fences were timed against. Beside a record that has a baseline, the host is the others' baseline.
    pub(super) fn reference(&self) -> &'static str {
        if self.records.iter().any(|record| record.baseline().is_some()) { "baseline" } else { "host" }
    }

    /// `name`, with its record's label where there are several.
    pub fn name(&self, record: &Record, name: &str) -> String {
        if self.is_of_several() { format!("{}: {name}", label(record)) } else { name.to_owned() }
    }

    /// Every record's items, each with its record.
    pub(super) fn each<T>(&self, items: fn(&'a Record) -> &'a [T]) -> Vec<(&'a Record, &'a T)> {
        let of_record = |record| items(record).iter().map(move |item| (record, item));
        self.records.iter().flat_map(of_record).collect()
    }

    pub(super) fn weighed(&self) -> Vec<Weighed<'a>> {
        let mut weighed = Vec::new();
        for record in self.records {
            for (parcel, name) in record.parcels.iter().zip(short_names(&record.parcels)) {
                // A sentence cannot begin with a bare dash.
                let name = if name == "-" { "the image on standard input" } else { &name };
                let name = if self.is_of_several() { format!("{name} ({})", label(record)) } else { name.to_owned() };
                weighed.extend(parcel.is_weighed().then_some(Weighed { name, record, parcel }));
            }
        }
        weighed
    }
}

pub(super) fn parcels_of<'a>(weighed: &[Weighed<'a>]) -> Vec<&'a Parcel> {
    weighed.iter().map(|each| each.parcel).collect()
}

pub(super) fn label(record: &Record) -> &str {
    record.label.as_deref().unwrap_or_default()
}
