//! The packages that a repository offers, holding only what the solver and the record need.

mod stream;

use std::io::Read;
use std::rc::Rc;

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};

use super::abi::Abi;
use super::{limits, version};
use crate::record::Bytes;
use crate::weigh::limits::Allowance;
pub(super) use stream::Format;
use stream::Manifest;

/// Text that is held once, however many packages repeat it.
pub(super) type Name = Rc<str>;

/// Roughly what a name costs in memory beyond its text.
const NAME_OVERHEAD: usize = 64;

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

/// A package in a catalogue.
pub(super) struct CatalogueEntry {
    pub name: Name,
    pub version: Name,
    pub origin: Option<Name>,
    pub flavor: Option<Name>,
    pub abi: Rc<Abi>,
    pub download_bytes: Option<Bytes>,
    pub installed_bytes: Option<Bytes>,
    /// Where its archive is, from the top of the repository.
    pub path: Option<Name>,
    pub checksum: Option<Name>,
    pub dependencies: Box<[Name]>,
    pub requires: Box<[Name]>,
    pub provides: Box<[Name]>,
    pub libraries_required: Box<[Name]>,
    pub libraries_provided: Box<[Name]>,
}

impl CatalogueEntry {
    /// `name-version`.
    pub fn label(&self) -> String {
        format!("{}-{}", self.name, self.version)
    }

    /// Whether it is a part of the base system, as pkgbase ships it.
    pub fn is_base(&self) -> bool {
        self.origin.as_deref().is_some_and(|origin| origin == "base" || origin.starts_with("base/"))
    }
}

impl Catalogue {
    pub fn read(payload: &mut dyn Read, format: Format) -> Result<Self> {
        let mut catalogue = Self::default();
        let mut pool = Pool { names: HashSet::default(), abis: HashMap::default(), held: Allowance::new(limits::HELD) };
        let mut records = 0;
        stream::each_manifest(payload, format, &mut |manifest| {
            records += 1;
            limits::PACKAGES.check(records)?;
            catalogue.add(pool.entry(manifest).with_context(|| format!("record {records}"))?);
            Ok(())
        })?;
        catalogue.by_feature = index(&catalogue.entries, |entry| &entry.provides);
        catalogue.by_library = index(&catalogue.entries, |entry| &entry.libraries_provided);
        Ok(catalogue)
    }

    fn add(&mut self, entry: CatalogueEntry) {
        let index = *self.by_name.entry(entry.name.clone()).or_insert(self.entries.len());
        match self.entries.get_mut(index) {
            Some(earlier) if version::compare(&entry.version, &earlier.version).is_gt() => *earlier = entry,
            Some(_) => {}
            None => self.entries.push(entry),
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
        let commonest =
            tally.into_iter().max_by_key(|&(abi, count)| (abi.processor.is_some(), abi.release.is_some(), count, abi));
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

struct Pool {
    names: HashSet<Name>,
    abis: HashMap<Name, Rc<Abi>>,
    held: Allowance,
}

impl Pool {
    fn entry(&mut self, manifest: Manifest) -> Result<CatalogueEntry> {
        self.held.draw(size_of::<CatalogueEntry>() as u64)?;
        Ok(CatalogueEntry {
            name: self.shared(&manifest.name)?,
            version: self.shared(&manifest.version)?,
            origin: manifest.origin.map(|origin| self.own(&origin)).transpose()?,
            flavor: manifest.annotations.flavor.map(|flavor| self.shared(&flavor)).transpose()?,
            abi: self.abi(manifest.abi.or(manifest.arch).unwrap_or_else(|| "*".into()))?,
            download_bytes: manifest.pkgsize,
            installed_bytes: manifest.flatsize,
            path: manifest.repopath.or(manifest.path).map(|path| self.own(&path)).transpose()?,
            checksum: manifest.sum.map(|sum| self.own(&sum)).transpose()?,
            dependencies: self.list(manifest.deps.keys())?,
            requires: self.list(manifest.requires.iter())?,
            provides: self.list(manifest.provides.iter())?,
            libraries_required: self.list(manifest.shlibs_required.iter())?,
            libraries_provided: self.list(manifest.shlibs_provided.iter())?,
        })
    }

    fn list<'a>(&mut self, names: impl ExactSizeIterator<Item = &'a String>) -> Result<Box<[Name]>> {
        self.held.draw((names.len() * size_of::<Name>()) as u64)?;
        names.map(|name| self.shared(name)).collect()
    }

    fn shared(&mut self, text: &str) -> Result<Name> {
        if let Some(name) = self.names.get(text) {
            return Ok(name.clone());
        }
        let name = self.own(text)?;
        self.names.insert(name.clone());
        Ok(name)
    }

    /// For text that no other package repeats.
    fn own(&self, text: &str) -> Result<Name> {
        limits::NAME.check(text.len() as u64)?;
        self.held.draw((text.len() + NAME_OVERHEAD) as u64)?;
        Ok(text.into())
    }

    fn abi(&mut self, text: String) -> Result<Rc<Abi>> {
        if let Some(abi) = self.abis.get(&*text) {
            return Ok(abi.clone());
        }
        self.held.draw(4 * NAME_OVERHEAD as u64)?;
        let abi = Rc::new(text.parse::<Abi>()?);
        self.abis.insert(self.own(&text)?, abi.clone());
        Ok(abi)
    }
}
