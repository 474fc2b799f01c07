//! What is kept of one package's record.

use std::rc::Rc;

use anyhow::{Result, ensure};

use super::stream::Manifest;
use crate::record::Bytes;
use crate::weigh::install::freebsd::abi::Abi;
use crate::weigh::install::freebsd::limits;

/// The parts of an entry's text, in order.
#[derive(Clone, Copy)]
enum Part {
    Name,
    Version,
    Origin,
    Flavor,
    Path,
    Checksum,
    Dependencies,
    Requires,
    Provides,
    LibrariesRequired,
    LibrariesProvided,
}

const PARTS: usize = Part::LibrariesProvided as usize + 1;
/// Ends each name of a list.
const TERMINATOR: char = '\0';

/// A package in a catalogue. All its text is in one block, which keeps a large catalogue quick to read and to free.
pub struct CatalogueEntry {
    text: Box<str>,
    ends: [u32; PARTS],
    pub abi: Rc<Abi>,
    pub download_bytes: Option<Bytes>,
    pub installed_bytes: Option<Bytes>,
}

impl CatalogueEntry {
    pub(super) fn new(manifest: Manifest, abi: Rc<Abi>) -> Result<Self> {
        let singles = [
            Some(manifest.name),
            Some(manifest.version),
            manifest.origin,
            manifest.annotations.flavor,
            manifest.repopath.or(manifest.path),
            manifest.sum,
        ];
        let lists = [
            manifest.deps.into_keys().collect(),
            manifest.requires,
            manifest.provides,
            manifest.shlibs_required,
            manifest.shlibs_provided,
        ];
        let mut text = String::with_capacity(1 << 10);
        let mut ends = [0; PARTS];
        let (single_ends, list_ends) = ends.split_at_mut(singles.len());
        for (single, end) in singles.iter().zip(single_ends) {
            append(&mut text, single.as_deref().unwrap_or_default())?;
            *end = text.len() as u32;
        }
        for (list, end) in lists.iter().zip(list_ends) {
            for name in list {
                append(&mut text, name)?;
                text.push(TERMINATOR);
            }
            *end = text.len() as u32;
        }
        let text = text.as_str().into();
        Ok(Self { text, ends, abi, download_bytes: manifest.pkgsize, installed_bytes: manifest.flatsize })
    }

    pub fn name(&self) -> &str {
        self.part(Part::Name)
    }

    pub fn version(&self) -> &str {
        self.part(Part::Version)
    }

    pub fn origin(&self) -> Option<&str> {
        self.optional(Part::Origin)
    }

    pub fn flavor(&self) -> Option<&str> {
        self.optional(Part::Flavor)
    }

    /// Where its archive is, from the top of the repository.
    pub fn path(&self) -> Option<&str> {
        self.optional(Part::Path)
    }

    pub fn checksum(&self) -> Option<&str> {
        self.optional(Part::Checksum)
    }

    pub fn dependencies(&self) -> impl Iterator<Item = &str> {
        self.list(Part::Dependencies)
    }

    pub fn requires(&self) -> impl Iterator<Item = &str> {
        self.list(Part::Requires)
    }

    pub fn provides(&self) -> impl Iterator<Item = &str> {
        self.list(Part::Provides)
    }

    pub fn libraries_required(&self) -> impl Iterator<Item = &str> {
        self.list(Part::LibrariesRequired)
    }

    pub fn libraries_provided(&self) -> impl Iterator<Item = &str> {
        self.list(Part::LibrariesProvided)
    }

    /// `name-version`.
    pub fn label(&self) -> String {
        format!("{}-{}", self.name(), self.version())
    }

    /// Whether it is a part of the base system, as pkgbase ships it.
    pub fn is_base(&self) -> bool {
        self.origin().is_some_and(|origin| origin == "base" || origin.starts_with("base/"))
    }

    pub(super) fn held_bytes(&self) -> usize {
        size_of::<Self>() + self.text.len()
    }

    fn part(&self, part: Part) -> &str {
        let start = (part as usize).checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start as usize..self.ends[part as usize] as usize]
    }

    fn optional(&self, part: Part) -> Option<&str> {
        Some(self.part(part)).filter(|text| !text.is_empty())
    }

    fn list(&self, part: Part) -> impl Iterator<Item = &str> {
        self.part(part).split_terminator(TERMINATOR)
    }
}

fn append(text: &mut String, name: &str) -> Result<()> {
    limits::NAME.check(name.len() as u64)?;
    ensure!(!name.contains(TERMINATOR), "a name in it holds a zero byte");
    text.push_str(name);
    Ok(())
}
