//! The packages that a tree's databases list. A new database is one file and one entry in [`DATABASES`].

mod apk;
mod chisel;
mod dpkg;
mod freebsd;
mod limited_files;
mod memory_budget;
mod nix_store;
mod pacman;
mod rpm;
mod signs;
mod sqlite;
mod text;
mod wal;

use std::borrow::Cow;
use std::io;

use anyhow::{Context, Result};

use crate::Watch;
use crate::weigh::interruptible;
use limited_files::LimitedFiles;
use memory_budget::MemoryBudget;

/// A root file system. Paths are absolute, and symlinks are followed without leaving the tree.
pub(crate) trait Files {
    /// A regular file's contents, or `None` if nothing is there or it is not a regular file.
    /// A file that is there but is too large, was not kept or cannot be read is an error.
    fn read(&self, path: &str) -> io::Result<Option<Cow<'_, [u8]>>>;

    /// The names in a directory, in any order. Empty if there is no such directory.
    fn list(&self, directory: &str) -> io::Result<Vec<String>>;

    /// Those of the names in a directory that are directories themselves, and not links to one.
    fn subdirectories(&self, directory: &str) -> io::Result<Vec<String>>;

    /// Whether the path leads to a file or a directory that is not empty.
    fn has_contents(&self, path: &str) -> io::Result<bool>;
}

/// A package, as a database tells of it.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Installed {
    pub name: String,
    pub version: String,
    pub arch: Option<String>,
    /// `dpkg`, `apk`, `rpm`, `pacman`, `pkg`, `chisel` or `nix`.
    pub manager: &'static str,
    pub owned: Owned,
}

/// The files of a package.
#[derive(Debug, Default, PartialEq)]
pub(crate) enum Owned {
    /// The tree has no list of them.
    #[default]
    Unknown,
    /// Absolute paths. They may be directories, lead through symlinked directories, or be gone from the tree.
    Paths(Vec<Vec<u8>>),
    /// Everything beneath this directory.
    Directory(Vec<u8>),
}

/// What a tree tells of its packages.
pub(crate) enum Inventory {
    /// Every installed package, sorted by name.
    Listed(Vec<Installed>),
    /// The path `sign` shows that there are packages which no database lists.
    Unlisted { sign: &'static str },
}

/// One kind of package database.
struct Database {
    manager: &'static str,
    /// Whether `read` may ask for this file, given its directory and its name.
    wants: fn(directory: &[u8], name: &[u8]) -> bool,
    /// Its packages; none if the tree has no such database.
    read: fn(&LimitedFiles, &mut MemoryBudget) -> Result<Vec<Installed>>,
}

const DATABASES: [Database; 7] = [
    dpkg::DATABASE,
    apk::DATABASE,
    rpm::DATABASE,
    pacman::DATABASE,
    freebsd::DATABASE,
    chisel::DATABASE,
    nix_store::DATABASE,
];

/// Whether [`inventory`] may read the file at this normalised path, with or without a leading slash.
/// Only the end of its directory is matched, since a directory above may be a symlink to elsewhere.
pub(crate) fn is_database_file(path: &[u8]) -> bool {
    let Some(slash) = memchr::memrchr(b'/', path) else { return false };
    DATABASES.iter().any(|database| (database.wants)(&path[..slash], &path[slash + 1..]))
}

/// Reads every database of a tree. If any cannot be read the count is unknown, so that is an error.
pub(crate) fn inventory(files: &dyn Files, watch: &dyn Watch) -> Result<Inventory> {
    let mut all = Vec::new();
    let files = LimitedFiles::new(files, watch);
    let mut memory = MemoryBudget::new(watch);
    for Database { manager, read, .. } in DATABASES {
        let packages = read(&files, &mut memory).with_context(|| format!("cannot read the {manager} database"))?;
        all.extend(packages.into_iter().map(|package| Installed { manager, ..package }));
    }
    interruptible::check(watch)?;
    chisel::drop_twins(&mut all);
    signs::refuse_unread_databases(&files)?;
    if let Some(sign) = signs::of_unlisted_packages(&files, &all)? {
        return Ok(Inventory::Unlisted { sign });
    }
    all.sort_by(|a, b| (&a.name, &a.arch, &a.version).cmp(&(&b.name, &b.arch, &b.version)));
    Ok(Inventory::Listed(all))
}
