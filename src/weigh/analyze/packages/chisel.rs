//! The manifest of a chiselled Ubuntu image: zstd around a header and then one JSON object to a line.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::database::Database;
use super::installed::{Installed, Owned};
use super::limited_files::LimitedFiles;
use super::memory_budget::MemoryBudget;
use super::{dpkg, text};
use crate::Watch;
use crate::weigh::io::decompress::decompress;
use crate::weigh::io::interruptible::Stoppable;
use crate::weigh::io::limits::Limit;

pub(super) const DATABASE: Database = Database { manager: "chisel", wants, read };

pub(super) const PLACE: &str = "/var/lib/chisel/manifest.wall";
const MANIFEST: Limit = Limit::bytes(128 << 20, "a Chisel manifest, decompressed");
const LINE: Limit = Limit::bytes(1 << 20, "one line of a Chisel manifest");

#[derive(Deserialize)]
struct Header {
    schema: String,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Line {
    Package {
        name: String,
        version: String,
        #[serde(default)]
        arch: String,
    },
    Path {
        path: String,
        /// Each is `PACKAGE_SLICE`.
        #[serde(default)]
        slices: Vec<String>,
    },
    #[serde(other)]
    Other,
}

fn wants(directory: &[u8], name: &[u8]) -> bool {
    name == b"manifest.wall" && directory.ends_with(b"chisel")
}

fn read(files: &LimitedFiles, memory: &mut MemoryBudget) -> Result<Vec<Installed>> {
    let Some(stored) = files.database(PLACE)? else { return Ok(Vec::new()) };
    parse(&stored, memory, files.watch).context(PLACE)
}

fn parse(stored: &[u8], memory: &mut MemoryBudget, watch: &dyn Watch) -> Result<Vec<Installed>> {
    let manifest = MANIFEST.read_all(Stoppable { stream: decompress(stored)?, watch })?;
    let mut lines = text::numbered_lines(&manifest, watch).filter(|(_, line)| !line.is_empty());
    let (_, first) = lines.next().context("it is empty")?;
    let Header { schema } = object(first).context("its header")?;
    ensure!(schema.starts_with("1."), "it has the schema {schema:.20}, and isoprof reads 1.0");

    let mut packages = BTreeMap::new();
    let mut paths = HashMap::<String, Vec<Vec<u8>>>::new();
    for (number, line) in lines {
        match object(line).with_context(|| format!("line {number}"))? {
            Line::Package { name, version, arch } => {
                let package = memory.package(name.as_bytes(), version.as_bytes(), arch.as_bytes())?;
                packages.insert(name, package);
            }
            Line::Path { path, slices } => {
                for slice in &slices {
                    let (owner, _) = slice.split_once('_').with_context(|| format!("line {number} has a bad slice"))?;
                    if !paths.contains_key(owner) {
                        memory.unversioned(owner.as_bytes())?;
                    }
                    paths.entry(owner.to_owned()).or_default().push(memory.path(b"", path.as_bytes())?);
                }
            }
            Line::Other => {}
        }
    }
    ensure!(paths.keys().all(|owner| packages.contains_key(owner)), "it has files of a package that it does not list");
    let with_paths = |(name, package)| Installed {
        owned: Owned::Paths(paths.remove::<String>(&name).unwrap_or_default()),
        ..package
    };
    Ok(packages.into_iter().map(with_paths).collect())
}

fn object<'a, T: Deserialize<'a>>(line: &'a [u8]) -> Result<T> {
    LINE.check(line.len() as u64)?;
    serde_json::from_slice(line).ok().context("it is not what Chisel writes")
}

/// Counts once a package that dpkg lists too. Many chiselled images have a `status` file for the sake of scanners.
pub(super) fn drop_twins(packages: &mut Vec<Installed>) {
    let names = |packages: &[Installed], manager| -> HashSet<String> {
        let with_files = packages.iter().filter(|it| it.manager == manager && it.owned != Owned::Unknown);
        with_files.map(|package| package.name.clone()).collect()
    };
    let chiselled = names(packages, DATABASE.manager);
    if chiselled.is_empty() {
        return;
    }
    // Where dpkg has a list of files, it has installed the whole package.
    let whole = names(packages, dpkg::DATABASE.manager);
    packages.retain(|package| {
        if package.manager == DATABASE.manager {
            return !whole.contains(&package.name);
        }
        let is_bare_stanza = package.manager == dpkg::DATABASE.manager && package.owned == Owned::Unknown;
        !(is_bare_stanza && chiselled.contains(&package.name))
    });
}
