//! FreeBSD's pkg: the `packages` and `files` tables of `local.sqlite`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::database::Database;
use super::installed::{Installed, Owned};
use super::limited_files::LimitedFiles;
use super::memory_budget::MemoryBudget;
use super::sqlite::{self, Sqlite};

pub(super) const DATABASE: Database = Database { manager: "pkg", wants, read };

pub(super) const PLACE: &str = "/var/db/pkg/local.sqlite";

fn wants(directory: &[u8], name: &[u8]) -> bool {
    matches!(name, b"local.sqlite" | b"local.sqlite-wal") && directory.ends_with(b"pkg")
}

fn read(files: &LimitedFiles, memory: &mut MemoryBudget) -> Result<Vec<Installed>> {
    let Some(database) = Sqlite::open(files, PLACE)? else { return Ok(Vec::new()) };
    query(&database, memory).context(PLACE)
}

fn query(database: &Sqlite, memory: &mut MemoryBudget) -> Result<Vec<Installed>> {
    let mut packages = BTreeMap::new();
    database.each_row("packages", "id, name, version, arch", |row| {
        let package = memory.package(sqlite::bytes(row, 1)?, sqlite::bytes(row, 2)?, sqlite::bytes(row, 3)?)?;
        packages.insert(row.get::<_, i64>(0)?, Installed { owned: Owned::Paths(Vec::new()), ..package });
        Ok(())
    })?;
    database.each_row("files", "package_id, path", |row| {
        let owner = row.get::<_, Option<i64>>(0)?.and_then(|id| packages.get_mut(&id));
        if let Some(Installed { owned: Owned::Paths(paths), .. }) = owner {
            paths.push(memory.path(b"", sqlite::bytes(row, 1)?)?);
        }
        Ok(())
    })?;
    Ok(packages.into_values().collect())
}
