//! A Nix store. Images seldom carry its database, so each directory in it is a package, named `HASH-NAME-VERSION`.
//! Its plain files are derivations, patches and small scripts, and are not packages.

use anyhow::Result;

use super::database::Database;
use super::installed::{Installed, Owned};
use super::limited_files::LimitedFiles;
use super::memory_budget::MemoryBudget;

pub(super) const DATABASE: Database = Database { manager: "nix", wants: |_, _| false, read };

const STORE: &str = "/nix/store";
const HASH_LENGTH: usize = 32;
/// What a build that is running, or that failed, has in the store.
const UNFINISHED: [&str; 2] = [".drv.chroot", ".check"];

fn read(files: &LimitedFiles, memory: &mut MemoryBudget) -> Result<Vec<Installed>> {
    let mut packages = Vec::new();
    for entry in files.subdirectories(STORE)? {
        let Some((name, version)) = name_and_version(&entry) else { continue };
        let directory = memory.path(STORE.as_bytes(), entry.as_bytes())?;
        // A name that was not UTF-8 no longer leads to its directory, and any number of them could lead to one other.
        let owned =
            if entry.contains(char::REPLACEMENT_CHARACTER) { Owned::Unknown } else { Owned::Directory(directory) };
        let package = memory.unversioned(name.as_bytes())?;
        packages.push(Installed { version: version.to_owned(), owned, ..package });
    }
    Ok(packages)
}

/// As Nix splits them: at the first dash that no letter follows. The version may be empty.
fn name_and_version(entry: &str) -> Option<(&str, &str)> {
    let (hash, full_name) = entry.split_once('-')?;
    let is_hash = hash.len() == HASH_LENGTH && hash.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if !is_hash || full_name.is_empty() || UNFINISHED.iter().any(|ending| entry.ends_with(ending)) {
        return None;
    }
    let begins_version =
        |&dash: &usize| dash > 0 && full_name[dash + 1..].starts_with(|it: char| !it.is_ascii_alphabetic());
    let dash = full_name.match_indices('-').map(|(at, _)| at).find(begins_version);
    Some(dash.map_or((full_name, ""), |dash| (&full_name[..dash], &full_name[dash + 1..])))
}
