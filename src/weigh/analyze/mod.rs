//! The figures that follow from a finished tree.

pub(super) mod breakdown;
pub(super) mod executables;
pub(super) mod needed;
pub(super) mod ownership;
pub(super) mod packages;
pub(super) mod sharing;

use std::io;

use anyhow::Result;
use foldhash::HashSet;

use crate::record::{Bytes, Executables, Field, Gap, Parcel, PrivilegedFile};
use crate::weigh::fs::layer::File;
use crate::weigh::fs::tree::{FileId, Leaf, NodeId, Tree};
use executables::Candidate;
use needed::ProcessConfig;
use packages::Inventory;

const SETUID: u32 = 0o4000;
const SETGID: u32 = 0o2000;

/// Whether some figure may need all of the file at this path.
pub(super) fn reads_whole(path: &[u8]) -> bool {
    packages::is_database_file(path) || needed::is_loader_file(path)
}

/// Fills in `parcel`, whose layers are listed already.
pub(super) fn tree(tree: &Tree, process: &ProcessConfig, keep: &[String], parcel: &mut Parcel) -> Result<()> {
    let (files, links) = tree.files_and_declaring_links();
    let earlier_gaps = parcel.gaps.len();
    let reached = needed::find(tree, process, keep, parcel);
    match count_executables(tree) {
        Ok(executables) => parcel.executables = Some(executables),
        Err(error) => parcel.gaps.push(Gap::failed(Field::Executables, format!("cannot count executables: {error}"))),
    }
    let inventory = packages::inventory(tree, tree.watch());
    let installed = if let Ok(Inventory::Listed(installed)) = &inventory { &installed[..] } else { &[] };
    let owners = ownership::Owners::find(tree, installed);
    let unclaimed = breakdown::by_owners(tree, &files, &links, installed, &owners, &reached, parcel);
    breakdown::by_files(tree, &files, unclaimed.as_deref(), parcel);
    match inventory {
        Ok(Inventory::Listed(installed)) => ownership::attribute(tree, &files, installed, &owners, &reached, parcel),
        Ok(Inventory::Unlisted { sign }) => {
            let reason = format!("{sign} shows that it was built from packages, but no database lists them");
            omit_packages(Gap::absent(Field::Packages, reason), parcel);
        }
        Err(error) => omit_packages(Gap::failed(Field::Packages, format!("{error:#}")), parcel),
    }
    if let Err(error) = tree.check_effort() {
        parcel.executables = None;
        parcel.packages = None;
        parcel.needed = None;
        parcel.unowned = None;
        breakdown::withdraw(parcel);
        parcel.gaps.truncate(earlier_gaps);
        return Err(error.into());
    }
    parcel.privileged = Some(privileged(tree)?);
    add_sizes(tree, &files, parcel);
    Ok(())
}

/// Fills in the sizes of `parcel`, and says why it has no other figure.
pub(super) fn sizes_alone(tree: &Tree, reason: &str, parcel: &mut Parcel) {
    let files = tree.distinct_files();
    add_sizes(tree, &files, parcel);
    breakdown::by_files(tree, &files, None, parcel);
    let fields = [Field::Packages, Field::Executables, Field::Needed, Field::Unowned, Field::Privileged];
    parcel.gaps.extend(fields.map(|field| Gap::absent(field, reason)));
}

fn add_sizes(tree: &Tree, files: &[(NodeId, FileId)], parcel: &mut Parcel) {
    parcel.installed_bytes = Some(files.iter().map(|&(_, file)| tree.file(file).size).sum());
    let mut visible = vec![Bytes(0); parcel.layers.len()];
    for &(_, file) in files {
        if let Some(bytes) = visible.get_mut(tree.layer_of(file)) {
            *bytes += tree.file(file).size;
        }
    }
    for (layer, visible) in parcel.layers.iter_mut().zip(visible) {
        layer.hidden_bytes = layer.file_bytes.map(|held| Bytes(held.0.saturating_sub(visible.0)));
    }
}

fn omit_packages(cause: Gap, parcel: &mut Parcel) {
    let reason = "without the package database, no file's owner is known";
    parcel.gaps.extend([cause, Gap::absent(Field::Unowned, reason)]);
    if parcel.needed.is_some() {
        parcel.gaps.push(Gap::absent(Field::NeededPackages, reason));
    }
}

/// Says why there are none of the figures that [`tree`] gives.
pub(super) fn omit(parcel: &mut Parcel, reason: &str) {
    let fields = [
        Field::InstalledBytes,
        Field::Packages,
        Field::Executables,
        Field::Needed,
        Field::Unowned,
        Field::Privileged,
        Field::UnpackMs,
    ];
    parcel.gaps.extend(fields.map(|field| Gap::absent(field, reason)));
}

fn count_executables(tree: &Tree) -> io::Result<Executables> {
    // A directory that is a symlink to another of them counts once.
    let mut directories = HashSet::default();
    for directory in executables::DIRECTORIES {
        directories.extend(tree.find(directory.as_bytes())?);
    }
    let mut candidates = Vec::new();
    for node in directories.into_iter().flat_map(|directory| tree.children(directory)) {
        match tree.leaf(node) {
            Some(Leaf::File(file)) => candidates.push(Candidate::File { mode: tree.file(file).mode }),
            Some(Leaf::Symlink(_)) => candidates.push(Candidate::Symlink),
            Some(Leaf::Unreadable) => return Err(tree.unreadable(node)),
            Some(Leaf::Special) | None => {}
        }
    }
    Ok(executables::count(candidates))
}

fn privileged(tree: &Tree) -> io::Result<Vec<PrivilegedFile>> {
    let is_privileged = |file: &File| file.mode & (SETUID | SETGID) != 0 || !file.capabilities.is_empty();
    let mut names = tree.names();
    names.retain(|&(_, file)| is_privileged(tree.file(file)));
    let paths = tree.listed(names.iter().map(|&(node, _)| node))?;
    let mut found = Vec::new();
    for (path, (_, file)) in paths.into_iter().zip(names) {
        let File { mode, capabilities, .. } = tree.file(file);
        let (setuid, setgid) = (mode & SETUID != 0, mode & SETGID != 0);
        found.push(PrivilegedFile { path, setuid, setgid, capabilities: capabilities.names() });
    }
    found.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(found)
}
