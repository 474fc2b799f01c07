//! Names as small numbers, and lists for each of them.
//!
//! Both keep their contents in a few large blocks. With an allocation for each name, a large index would spend its time
//! waiting for memory, and ten times the packages would take much more than ten times as long.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// A text in [`Names`]. One that was added earlier is less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Name(u32);

impl Name {
    pub fn place(self) -> usize {
        self.0 as usize
    }
}

/// Texts, each held once. The limits on memory keep their total far below 4 GiB.
#[derive(Default)]
pub(super) struct Names {
    text: String,
    ends: Vec<u32>,
    /// With part of each hash, so that growing reads no text.
    table: HashTable<(u32, Name)>,
    hasher: RandomState,
}

impl Names {
    /// Roughly what a name costs in memory beyond its text, with the ends of its lists.
    const OVERHEAD: usize = 48;

    pub fn add(&mut self, text: &str) -> Name {
        let hash = self.hash(text);
        if let Some(name) = self.find_hashed(hash, text) {
            return name;
        }
        let name = Name(self.ends.len() as u32);
        self.text.push_str(text);
        self.ends.push(self.text.len() as u32);
        self.table.insert_unique(widen(hash), (hash, name), |&(hash, _)| widen(hash));
        name
    }

    pub fn find(&self, text: &str) -> Option<Name> {
        self.find_hashed(self.hash(text), text)
    }

    pub fn text(&self, name: Name) -> &str {
        let start = name.place().checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start as usize..self.ends[name.place()] as usize]
    }

    pub fn count(&self) -> usize {
        self.ends.len()
    }

    pub fn held_bytes(&self) -> usize {
        self.text.len() + self.count() * Self::OVERHEAD
    }

    fn hash(&self, text: &str) -> u32 {
        self.hasher.hash_one(text) as u32
    }

    fn find_hashed(&self, hash: u32, text: &str) -> Option<Name> {
        let found = self.table.find(widen(hash), |&(other, name)| other == hash && self.text(name) == text);
        found.map(|&(_, name)| name)
    }
}

/// The table reads both ends of a hash.
fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A list for each name, in the order of adding.
pub(super) struct Lists<T> {
    /// The first and last link of each list.
    ends: Vec<[u32; 2]>,
    /// Each item, and the link after it.
    links: Vec<(T, u32)>,
}

const NO_LINK: u32 = u32::MAX;

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { ends: Vec::new(), links: Vec::new() }
    }
}

impl<T: Copy> Lists<T> {
    pub fn push(&mut self, name: Name, item: T) {
        if self.ends.len() <= name.place() {
            self.ends.resize(name.place() + 1, [NO_LINK; 2]);
        }
        let link = self.links.len() as u32;
        self.links.push((item, NO_LINK));
        let [first, last] = &mut self.ends[name.place()];
        match *last {
            NO_LINK => *first = link,
            last => self.links[last as usize].1 = link,
        }
        *last = link;
    }

    pub fn of(&self, name: Name) -> impl Iterator<Item = T> {
        let first = self.ends.get(name.place()).and_then(|&[first, _]| self.links.get(first as usize));
        std::iter::successors(first, |&&(_, next)| self.links.get(next as usize)).map(|&(item, _)| item)
    }

    pub fn held_bytes(&self) -> usize {
        size_of_val(&self.links[..])
    }
}
