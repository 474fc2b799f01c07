//! rpm: one header for each package, stored in SQLite, ndb or Berkeley DB.

mod berkeley;
mod bytes;
mod header;
pub(super) mod manifest;
mod ndb;

use anyhow::{Context, Result, ensure};

use super::database::Database;
use super::installed::Installed;
use super::limited_files::LimitedFiles;
use super::memory_budget::MemoryBudget;
use super::sqlite::{self, Sqlite};
use bytes::TakeHeader;

pub(super) const DATABASE: Database = Database { manager: "rpm", wants, read };

/// Usually one directory, through symlinks.
pub(super) const PLACES: [&str; 3] = ["/var/lib/rpm", "/usr/lib/sysimage/rpm", "/usr/share/rpm"];

#[derive(Clone, Copy)]
enum Format {
    Sqlite,
    Ndb,
    Berkeley,
}

/// Newest first, since a conversion can leave the older file behind.
const STORES: [(&str, Format); 3] =
    [("rpmdb.sqlite", Format::Sqlite), ("Packages.db", Format::Ndb), ("Packages", Format::Berkeley)];

fn wants(directory: &[u8], name: &[u8]) -> bool {
    let store = name.strip_suffix(b"-wal").unwrap_or(name);
    directory.ends_with(b"rpm") && STORES.iter().any(|(known, _)| known.as_bytes() == store)
        || directory.ends_with(b"rpmmanifest") && name == b"container-manifest-2"
}

fn read(files: &LimitedFiles, memory: &mut MemoryBudget) -> Result<Vec<Installed>> {
    let mut packages = Vec::new();
    for (store, format) in STORES {
        for place in PLACES {
            each_header(files, &format!("{place}/{store}"), format, &mut |header| {
                packages.push(header::parse(header, memory)?);
                Ok(())
            })?;
            if !packages.is_empty() {
                return Ok(packages);
            }
        }
    }
    for place in PLACES {
        ensure!(!files.has(&format!("{place}/data.mdb"))?, "{place} is in LMDB, which isoprof does not read");
    }
    manifest::parse(&files.database(manifest::PLACE)?.unwrap_or_default(), memory).context(manifest::PLACE)
}

fn each_header(files: &LimitedFiles, path: &str, format: Format, take: TakeHeader) -> Result<()> {
    let read_store = match format {
        Format::Ndb => ndb::each_header,
        Format::Berkeley => berkeley::each_header,
        Format::Sqlite => {
            let Some(database) = Sqlite::open(files, path)? else { return Ok(()) };
            return database.each_row("Packages", "blob", |row| take(sqlite::bytes(row, 0)?)).context(path.to_owned());
        }
    };
    let Some(file) = files.database(path)? else { return Ok(()) };
    let mut taken = 0;
    let mut take_once = |header: &[u8]| {
        taken += header.len();
        ensure!(taken <= file.len(), "its records overlap");
        take(header)
    };
    read_store(&file, &mut take_once).context(path.to_owned())
}
