//! FreeBSD's pkg: the `packages` and `files` tables of `local.sqlite`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::sqlite::{self, Sqlite};
use super::{Allowance, Database, Files, Installed};

pub(super) const DATABASE: Database = Database { manager: "pkg", wants, read };

const PLACE: &str = "/var/db/pkg/local.sqlite";

fn wants(directory: &[u8], name: &[u8]) -> bool {
    matches!(name, b"local.sqlite" | b"local.sqlite-wal") && directory.ends_with(b"pkg")
}

fn read(files: &dyn Files, allowance: &mut Allowance) -> Result<Vec<Installed>> {
    let Some(database) = Sqlite::open(files, PLACE)? else { return Ok(Vec::new()) };
    query(&database, allowance).context(PLACE)
}

fn query(database: &Sqlite, allowance: &mut Allowance) -> Result<Vec<Installed>> {
    let mut packages = BTreeMap::new();
    database.each_row("SELECT id, name, version, arch FROM packages", |row| {
        let package = allowance.package(sqlite::bytes(row, 1)?, sqlite::bytes(row, 2)?, sqlite::bytes(row, 3)?)?;
        packages.insert(row.get::<_, i64>(0)?, Installed { paths: Some(Vec::new()), ..package });
        Ok(())
    })?;
    database.each_row("SELECT package_id, path FROM files", |row| {
        let owner = row.get::<_, Option<i64>>(0)?.and_then(|id| packages.get_mut(&id));
        if let Some(paths) = owner.and_then(|package| package.paths.as_mut()) {
            paths.push(allowance.path(b"", sqlite::bytes(row, 1)?)?);
        }
        Ok(())
    })?;
    Ok(packages.into_values().collect())
}
