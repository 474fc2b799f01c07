//! The packages that a repository offers, holding only what the solver and the record need.

mod entry;
mod pool;
mod stream;

use std::io::Read;

use anyhow::{Context, Result};
use foldhash::HashMap;

use super::abi::Abi;
use super::{limits, version};
pub(super) use entry::{CatalogueEntry, Name};
use pool::Pool;
pub(super) use stream::Format;

/// The places in a catalogue of the packages that have each name.
type Index = HashMap<Name, Vec<usize>>;

#[derive(Default)]
pub(super) struct Catalogue {
    /// In the repository's order. Of two with one name, only the higher version.
    pub entries: Vec<CatalogueEntry>,
    by_name: HashMap<Name, usize>,
    by_feature: Index,
    by_library: Index,
}

impl Catalogue {
    pub fn read(payload: &mut dyn Read, format: Format) -> Result<Self> {
        let mut catalogue = Self::default();
        let mut pool = Pool::new();
        let mut records = 0;
        stream::each_manifest(payload, format, &mut |manifest| {
            records += 1;
            limits::PACKAGES.check(records)?;
            let entry = pool.entry(manifest).with_context(|| format!("record {records}"))?;
            catalogue.add(entry);
            Ok(())
        })?;
        catalogue.by_feature = index(&catalogue.entries, |entry| &entry.provides);
        catalogue.by_library = index(&catalogue.entries, |entry| &entry.libraries_provided);
        Ok(catalogue)
    }

    fn add(&mut self, entry: CatalogueEntry) {
        let Some(&place) = self.by_name.get(&entry.name) else {
            self.by_name.insert(entry.name.clone(), self.entries.len());
            self.entries.push(entry);
            return;
        };
        let earlier = &mut self.entries[place];
        if version::compare(&entry.version, &earlier.version).is_gt() {
            *earlier = entry;
        }
    }

    pub fn named(&self, name: &str) -> Option<&CatalogueEntry> {
        self.by_name.get(name).map(|&index| &self.entries[index])
    }

    pub fn providing_feature(&self, feature: &str) -> Vec<&CatalogueEntry> {
        self.listed(&self.by_feature, feature)
    }

    pub fn providing_library(&self, soname: &str) -> Vec<&CatalogueEntry> {
        self.listed(&self.by_library, soname)
    }

    fn listed(&self, index: &Index, name: &str) -> Vec<&CatalogueEntry> {
        let places = index.get(name).into_iter().flatten();
        places.map(|&place| &self.entries[place]).collect()
    }

    /// What most of its packages are built for. A part that they all leave open stays open.
    pub fn abi(&self) -> Abi {
        let mut tally: HashMap<&Abi, usize> = HashMap::default();
        for entry in &self.entries {
            *tally.entry(&entry.abi).or_default() += 1;
        }
        // The ABI itself breaks a tie, so that every run gives one answer.
        let rank = |&(abi, count): &(&Abi, usize)| (abi.processor.is_some(), abi.release.is_some(), count, abi.clone());
        let commonest = tally.into_iter().max_by_key(rank);
        commonest.map(|(abi, _)| abi.clone()).unwrap_or_default()
    }
}

fn index(entries: &[CatalogueEntry], names_of: fn(&CatalogueEntry) -> &[Name]) -> Index {
    let mut index = Index::default();
    for (place, entry) in entries.iter().enumerate() {
        for name in names_of(entry) {
            // Most names belong to one package.
            index.entry(name.clone()).or_insert_with(|| Vec::with_capacity(1)).push(place);
        }
    }
    index
}
