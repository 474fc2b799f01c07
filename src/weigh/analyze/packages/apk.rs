//! Alpine's and Wolfi's apk: paragraphs of `K:value` lines.

use anyhow::{Context, Result, bail};

use super::database::Database;
use super::installed::{Installed, Owned};
use super::limited_files::LimitedFiles;
use super::memory_budget::MemoryBudget;
use super::text;

pub(super) const DATABASE: Database = Database { manager: "apk", wants, read };

/// Often one file, through a symlink.
pub(super) const PLACES: [&str; 2] = ["/lib/apk/db/installed", "/usr/lib/apk/db/installed"];

fn wants(directory: &[u8], name: &[u8]) -> bool {
    name == b"installed" && directory.ends_with(b"apk/db")
}

fn read(files: &LimitedFiles, memory: &mut MemoryBudget) -> Result<Vec<Installed>> {
    for place in PLACES {
        let packages = parse(&files.database(place)?.unwrap_or_default(), memory).context(place)?;
        if !packages.is_empty() {
            return Ok(packages);
        }
    }
    Ok(Vec::new())
}

#[derive(Default)]
struct Paragraph<'a> {
    name: &'a [u8],
    version: &'a [u8],
    arch: &'a [u8],
    directory: &'a [u8],
    paths: Vec<Vec<u8>>,
}

fn parse(database: &[u8], memory: &mut MemoryBudget) -> Result<Vec<Installed>> {
    let mut packages = Vec::new();
    let mut open: Option<Paragraph> = None;
    for (number, line) in text::numbered_lines(database, memory.watch) {
        if let [key, b':', value @ ..] = line {
            let paragraph = open.get_or_insert_default();
            match key {
                b'P' if !paragraph.name.is_empty() => bail!("line {number} names a second package in one paragraph"),
                b'P' => paragraph.name = value,
                b'V' => paragraph.version = value,
                b'A' => paragraph.arch = value,
                b'F' => paragraph.directory = value,
                b'R' => paragraph.paths.push(memory.path(paragraph.directory, value)?),
                _ => {}
            }
        } else if !line.trim_ascii().is_empty() {
            bail!("line {number} is not a field");
        } else if let Some(Paragraph { name, version, arch, paths, .. }) = open.take() {
            let package = memory.package(name, version, arch).with_context(|| format!("before line {number}"))?;
            packages.push(Installed { owned: Owned::Paths(paths), ..package });
        }
    }
    Ok(packages)
}
