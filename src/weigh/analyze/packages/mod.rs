//! The packages that a tree's databases list. A new database is one file and one entry in [`DATABASES`].

mod apk;
mod chisel;
mod database;
mod dpkg;
mod freebsd;
mod installed;
mod limited_files;
mod memory_budget;
mod nix_store;
mod pacman;
mod rpm;
mod signs;
mod sqlite;
mod text;
pub(crate) mod trim;
mod wal;

use anyhow::{Context, Result};

use crate::Watch;
use crate::weigh::fs::tree::Files;
use crate::weigh::io::interruptible;
use database::Database;
pub(crate) use installed::{Installed, Owned};
use limited_files::LimitedFiles;
use memory_budget::MemoryBudget;

/// What a tree tells of its packages.
pub(crate) enum Inventory {
    /// Every installed package, sorted by name.
    Listed(Vec<Installed>),
    /// The path `sign` shows that there are packages which no database lists.
    Unlisted { sign: &'static str },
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
