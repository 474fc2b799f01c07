//! The packages that a repository offers, holding only what the solver and the record need.

mod entry;
mod stream;

use std::io::Read;
use std::rc::Rc;

use anyhow::{Context, Result};
use foldhash::HashMap;

use super::abi::Abi;
use super::{limits, version};
use crate::weigh::install::names::{Lists, Names};
use crate::weigh::io::limits::Allowance;
pub(super) use entry::CatalogueEntry;
pub(super) use stream::Format;
use stream::Manifest;

/// Roughly what an ABI costs in memory.
const ABI_BYTES: u64 = 384;

#[derive(Default)]
pub(super) struct Catalogue {
    /// In the repository's order. Of two with one name, only the higher version.
    pub entries: Vec<CatalogueEntry>,
    /// A name's place here is its package's in `entries`.
    names: Names,
    features: Providers,
    libraries: Providers,
}

impl Catalogue {
    pub fn read(payload: &mut dyn Read, format: Format) -> Result<Self> {
        let mut catalogue = Self::default();
        let held = Allowance::new(limits::HELD);
        let mut abis = HashMap::default();
        let mut records = 0;
        stream::each_manifest(payload, format, &mut |manifest| {
            records += 1;
            limits::PACKAGES.check(records)?;
            catalogue.add(entry(manifest, &mut abis, &held).with_context(|| format!("record {records}"))?);
            Ok(())
        })?;
        held.draw(catalogue.names.held_bytes() as u64)?;
        for (place, entry) in (0..).zip(&catalogue.entries) {
            catalogue.features.add(place, entry.provides(), &held)?;
            catalogue.libraries.add(place, entry.libraries_provided(), &held)?;
        }
        Ok(catalogue)
    }

    fn add(&mut self, entry: CatalogueEntry) {
        let name = self.names.add(entry.name());
        match self.entries.get_mut(name.place()) {
            None => self.entries.push(entry),
            Some(earlier) if version::compare(entry.version(), earlier.version()).is_gt() => *earlier = entry,
            Some(_) => {}
        }
    }

    pub fn named(&self, name: &str) -> Option<&CatalogueEntry> {
        self.names.find(name).map(|name| &self.entries[name.place()])
    }

    pub fn holds(&self, entry: &CatalogueEntry) -> bool {
        self.entries.as_ptr_range().contains(&std::ptr::from_ref(entry))
    }

    pub fn providing_feature(&self, feature: &str) -> Vec<&CatalogueEntry> {
        self.features.of(feature).map(|place| &self.entries[place]).collect()
    }

    pub fn providing_library(&self, soname: &str) -> Vec<&CatalogueEntry> {
        self.libraries.of(soname).map(|place| &self.entries[place]).collect()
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

fn entry(mut manifest: Manifest, abis: &mut HashMap<String, Rc<Abi>>, held: &Allowance) -> Result<CatalogueEntry> {
    let spelling = manifest.abi.take().or(manifest.arch.take()).unwrap_or_else(|| "*".into());
    limits::NAME.check(spelling.len() as u64)?;
    let abi = match abis.get(&spelling) {
        Some(abi) => Rc::clone(abi),
        None => {
            held.draw(ABI_BYTES + spelling.len() as u64)?;
            let abi = Rc::new(spelling.parse()?);
            abis.insert(spelling, Rc::clone(&abi));
            abi
        }
    };
    let entry = CatalogueEntry::new(manifest, abi)?;
    held.draw(entry.held_bytes() as u64)?;
    Ok(entry)
}

/// The places in a catalogue of the packages that provide each name.
#[derive(Default)]
struct Providers {
    names: Names,
    places: Lists<u32>,
}

impl Providers {
    fn add<'a>(&mut self, place: u32, provided: impl Iterator<Item = &'a str>, held: &Allowance) -> Result<()> {
        let before = self.held_bytes();
        for name in provided {
            self.places.push(self.names.add(name), place);
        }
        Ok(held.draw((self.held_bytes() - before) as u64)?)
    }

    fn of(&self, name: &str) -> impl Iterator<Item = usize> {
        self.names.find(name).into_iter().flat_map(|name| self.places.of(name)).map(|place| place as usize)
    }

    fn held_bytes(&self) -> usize {
        self.names.held_bytes() + self.places.held_bytes()
    }
}
