//! The packages that a tree's databases list. A new database is one file and one entry in [`DATABASES`].

mod apk;
mod dpkg;
mod freebsd;
mod ledger;
mod pacman;
mod rpm;
mod shelf;
mod sqlite;
mod text;
mod unread;
mod wal;

use std::borrow::Cow;
use std::io;

use anyhow::{Context, Result};

use ledger::Ledger;
use shelf::Shelf;

/// A root file system. Paths are absolute, and symlinks are followed without leaving the tree.
pub(crate) trait Files {
    /// A regular file's contents, or `None` if nothing is there or it is not a regular file.
    /// A file that is there but is too large, was not kept or cannot be read is an error.
    fn read(&self, path: &str) -> io::Result<Option<Cow<'_, [u8]>>>;

    /// The names in a directory, in any order. Empty if there is no such directory.
    fn list(&self, directory: &str) -> io::Result<Vec<String>>;
}

/// A package, as a database tells of it.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Installed {
    pub name: String,
    pub version: String,
    pub arch: Option<String>,
    /// `dpkg`, `apk`, `rpm`, `pacman` or `pkg`.
    pub manager: &'static str,
    /// The absolute paths that it owns, or `None` if the tree has no list of them. They may be
    /// directories, lead through symlinked directories, or be gone from the tree.
    pub paths: Option<Vec<Vec<u8>>>,
}

/// One kind of package database.
struct Database {
    manager: &'static str,
    /// Whether `read` may ask for this file, given its directory and its name.
    wants: fn(directory: &[u8], name: &[u8]) -> bool,
    /// Its packages; none if the tree has no such database.
    read: fn(&Shelf, &mut Ledger) -> Result<Vec<Installed>>,
}

const DATABASES: [Database; 5] = [dpkg::DATABASE, apk::DATABASE, rpm::DATABASE, pacman::DATABASE, freebsd::DATABASE];

/// Whether [`inventory`] may read the file at this normalised path, with or without a leading slash.
/// Only the end of its directory is matched, since a directory above may be a symlink to elsewhere.
pub(crate) fn is_database_file(path: &[u8]) -> bool {
    let Some(slash) = memchr::memrchr(b'/', path) else { return false };
    DATABASES.iter().any(|database| (database.wants)(&path[..slash], &path[slash + 1..]))
}

/// Every installed package, sorted by name. A tree with no database has none. If any database
/// cannot be read the count is unknown, so that is an error.
pub(crate) fn inventory(files: &dyn Files) -> Result<Vec<Installed>> {
    let mut all = Vec::new();
    let (shelf, mut ledger) = (Shelf::new(files), Ledger::new());
    for Database { manager, read, .. } in DATABASES {
        let packages = read(&shelf, &mut ledger).with_context(|| format!("cannot read the {manager} database"))?;
        all.extend(packages.into_iter().map(|package| Installed { manager, ..package }));
    }
    if all.is_empty() {
        unread::rule_out(&shelf)?;
    }
    all.sort_by(|a, b| (&a.name, &a.arch, &a.version).cmp(&(&b.name, &b.arch, &b.version)));
    Ok(all)
}
