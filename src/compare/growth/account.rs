//! A change in size, shared out among its parts.

use std::cmp::Reverse;

use serde::Serialize;

use crate::record::{Bytes, Ecosystem, SizedFile};

/// Its items and its remainder add up to its growth exactly.
#[derive(Debug, Serialize)]
pub(crate) struct Account {
    pub growth_bytes: i128,
    /// Growth and shrinkage together, before they cancel.
    pub moved_bytes: i128,
    /// Largest first, whichever way they went.
    pub items: Vec<Share>,
    pub remainder_bytes: i128,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Share {
    pub name: String,
    pub part: Part,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ecosystem: Option<Ecosystem>,
    pub growth_bytes: i128,
    /// A file in a directory that is as large as half its change, with the size that one of the records gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holds: Option<SizedFile>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Part {
    Package,
    /// A cache or the like, by the name of its advice.
    Clutter,
    Unowned,
    /// A file, or a directory with all that is in it.
    Path,
    /// A directory without the other items in it.
    RestOfDirectory,
    /// The files in no package, in a directory whose packages changed too.
    UnownedInDirectory,
}

pub(super) fn growth(old: Bytes, new: Bytes) -> i128 {
    i128::from(new.0) - i128::from(old.0)
}

impl Share {
    pub(super) fn new(name: &str, part: Part, growth_bytes: i128) -> Self {
        Self { name: name.to_owned(), part, ecosystem: None, growth_bytes, holds: None }
    }

    pub fn weight(&self) -> i128 {
        self.growth_bytes.abs()
    }
}

impl Account {
    pub(super) fn new(growth_bytes: i128, moved_bytes: i128, mut items: Vec<Share>) -> Self {
        items.sort_by_key(|share| Reverse(share.weight()));
        let remainder_bytes = growth_bytes - items.iter().map(|share| share.growth_bytes).sum::<i128>();
        Self { growth_bytes, moved_bytes, items, remainder_bytes }
    }

    /// How many of its first items make nine tenths of all that moved and of the net change. `None` if all do not.
    pub fn fewest_sufficient(&self) -> Option<usize> {
        let (mut weight, mut remainder) = (0, self.growth_bytes);
        for count in 0..=self.items.len() {
            if weight * 10 >= self.moved_bytes * 9 && (remainder.abs() * 10 <= self.growth_bytes.abs()) {
                return Some(count);
            }
            weight += self.items.get(count)?.weight();
            remainder -= self.items[count].growth_bytes;
        }
        None
    }
}
