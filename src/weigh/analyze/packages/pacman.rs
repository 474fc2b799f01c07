//! Arch's pacman: a directory for each package, holding `desc` and `files`.

use anyhow::{Context, Result, ensure};

use super::database::Database;
use super::installed::{Installed, Owned};
use super::limited_files::LimitedFiles;
use super::memory_budget::MemoryBudget;
use super::text;
use crate::Watch;

pub(super) const DATABASE: Database = Database { manager: "pacman", wants, read };

pub(super) const HOME: &str = "/var/lib/pacman/local";

fn wants(directory: &[u8], name: &[u8]) -> bool {
    matches!(name, b"desc" | b"files")
        && memchr::memrchr(b'/', directory).is_some_and(|slash| directory[..slash].ends_with(b"pacman/local"))
}

fn read(files: &LimitedFiles, memory: &mut MemoryBudget) -> Result<Vec<Installed>> {
    let mut packages = Vec::new();
    for entry in files.names(HOME)? {
        let directory = format!("{HOME}/{entry}");
        let Some(desc) = files.contents(&format!("{directory}/desc"))? else {
            ensure!(files.names(&directory)?.is_empty(), "{directory} has no desc file");
            continue;
        };
        let [name, version, arch] = ["%NAME%", "%VERSION%", "%ARCH%"]
            .map(|heading| section(&desc, heading, files.watch).next().unwrap_or_default());
        let mut package = memory.package(name, version, arch).with_context(|| format!("{directory}/desc"))?;
        if let Some(list) = files.contents(&format!("{directory}/files"))? {
            let paths = section(&list, "%FILES%", files.watch).map(|path| memory.path(b"", path));
            package.owned = Owned::Paths(paths.collect::<Result<_>>()?);
        }
        packages.push(package);
    }
    Ok(packages)
}

/// The lines between a heading and the next blank line.
pub(super) fn section<'a>(file: &'a [u8], heading: &'a str, watch: &dyn Watch) -> impl Iterator<Item = &'a [u8]> {
    let from_heading = text::lines(file, watch).skip_while(move |line| line.trim_ascii() != heading.as_bytes());
    from_heading.skip(1).take_while(|line| !line.is_empty())
}
