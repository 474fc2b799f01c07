//! Makes entries of records, within a limit on memory and with one copy of each repeated name.

use std::rc::Rc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::entry::{CatalogueEntry, Name};
use super::stream::Manifest;
use crate::weigh::install::freebsd::abi::Abi;
use crate::weigh::install::freebsd::limits;
use crate::weigh::io::limits::Allowance;

/// Roughly what a name costs in memory beyond its text.
const NAME_OVERHEAD: usize = 64;

pub(super) struct Pool {
    names: HashSet<Name>,
    abis: HashMap<Name, Rc<Abi>>,
    held: Allowance,
}

impl Pool {
    pub fn new() -> Self {
        Self { names: HashSet::default(), abis: HashMap::default(), held: Allowance::new(limits::HELD) }
    }

    pub fn entry(&mut self, manifest: Manifest) -> Result<CatalogueEntry> {
        self.held.draw(size_of::<CatalogueEntry>() as u64)?;
        let abi = manifest.abi.or(manifest.arch).unwrap_or_else(|| "*".into());
        let path = manifest.repopath.or(manifest.path);
        Ok(CatalogueEntry {
            name: self.shared(&manifest.name)?,
            version: self.shared(&manifest.version)?,
            origin: manifest.origin.map(|origin| self.own(&origin)).transpose()?,
            flavor: manifest.annotations.flavor.map(|flavor| self.shared(&flavor)).transpose()?,
            abi: self.abi(abi)?,
            download_bytes: manifest.pkgsize,
            installed_bytes: manifest.flatsize,
            path: path.map(|path| self.own(&path)).transpose()?,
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
