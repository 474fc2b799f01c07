//! A bound on what the databases may make us hold: a few stored bytes can spell very many long paths.

use anyhow::{Result, ensure};

use super::installed::Installed;
use crate::Watch;
use crate::weigh::io::interruptible;
use crate::weigh::io::limits::{Allowance, Limit};

const LISTED: Limit = Limit::bytes(256 << 20, "the packages and paths that a parcel's databases list");

/// Roughly what a path and a package cost in memory beyond their text.
const PATH_OVERHEAD: usize = 40;
const PACKAGE_OVERHEAD: usize = 256;

/// Counts the memory taken by packages and their paths.
pub(super) struct MemoryBudget<'a> {
    held: Allowance,
    pub watch: &'a dyn Watch,
}

impl<'a> MemoryBudget<'a> {
    pub fn new(watch: &'a dyn Watch) -> Self {
        Self { held: Allowance::new(LISTED), watch }
    }

    /// The absolute path of `name` in `directory`, whatever slashes either has at its ends.
    pub fn path(&mut self, directory: &[u8], name: &[u8]) -> Result<Vec<u8>> {
        self.spend(directory.len() + name.len() + PATH_OVERHEAD)?;
        let mut path = Vec::with_capacity(directory.len() + name.len() + 2);
        for part in [directory, name] {
            let part = part.strip_prefix(b"./").or(part.strip_prefix(b"/")).unwrap_or(part);
            let part = part.strip_suffix(b"/").unwrap_or(part);
            if !part.is_empty() {
                path.push(b'/');
                path.extend_from_slice(part);
            }
        }
        if path.is_empty() {
            path.push(b'/');
        }
        Ok(path)
    }

    /// A package with no paths yet.
    pub fn package(&mut self, name: &[u8], version: &[u8], arch: &[u8]) -> Result<Installed> {
        self.spend(name.len() + version.len() + arch.len() + PACKAGE_OVERHEAD)?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes.trim_ascii()).into_owned();
        let (name, version, arch) = (text(name), text(version), text(arch));
        ensure!(!name.is_empty(), "a package has no name");
        ensure!(!version.is_empty(), "package {name:.100} has no version");
        Ok(Installed { name, version, arch: Some(arch).filter(|arch| !arch.is_empty()), ..Default::default() })
    }

    /// A package of which only the name is known yet.
    pub fn unversioned(&mut self, name: &[u8]) -> Result<Installed> {
        self.spend(name.len() + PACKAGE_OVERHEAD)?;
        Ok(Installed { name: String::from_utf8_lossy(name).into_owned(), ..Default::default() })
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        interruptible::check(self.watch)?;
        Ok(self.held.draw(bytes as u64)?)
    }
}
