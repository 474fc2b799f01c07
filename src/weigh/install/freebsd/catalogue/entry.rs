//! What is kept of one package's record.

use std::rc::Rc;

use crate::record::Bytes;
use crate::weigh::install::freebsd::abi::Abi;

/// Text that is held once, however many packages repeat it.
pub type Name = Rc<str>;

/// A package in a catalogue.
pub struct CatalogueEntry {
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
