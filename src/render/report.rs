//! What a command hands over to be shown.

use crate::compare::{Check, Diff};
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
}

impl<'a> Report<'a> {
    pub fn of(records: &'a [Record]) -> Self {
        Self { records, diff: None, checks: &[], published: false }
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

    /// The parcels that have a figure, each with its record.
    pub(super) fn weighed(&self) -> Vec<(&'a Record, &'a Parcel)> {
        let mut parcels = self.each(|record| &record.parcels);
        parcels.retain(|(_, parcel)| parcel.is_weighed());
        parcels
    }
}

pub(super) fn label(record: &Record) -> &str {
    record.label.as_deref().unwrap_or_default()
}
