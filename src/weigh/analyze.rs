//! The figures that follow from a finished tree.

use std::io;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::executables::{self, Candidate};
use super::layer::File;
use super::needed::{self, ProcessConfig};
use super::packages::{self, Installed, Inventory, Owned};
use super::tree::{FileId, Leaf, NodeId, Tree};
use super::{path, sharing};
use crate::record::{Bytes, Executables, Gap, Package, Packages, Parcel, PrivilegedFile, SizedFile, Unowned};

const LARGEST_UNOWNED: usize = 10;
const SETUID: u32 = 0o4000;
const SETGID: u32 = 0o2000;

/// The package that owns each file, by its place in the inventory. Of several that claim one, the first.
type Owners = HashMap<FileId, usize>;

/// Whether some figure may need all of the file at this path.
pub(super) fn reads_whole(path: &[u8]) -> bool {
    packages::is_database_file(path) || needed::is_loader_file(path)
}

/// Fills in `parcel`, whose layers are listed already.
pub(super) fn tree(tree: &Tree, process: &ProcessConfig, keep: &[String], parcel: &mut Parcel) -> Result<()> {
    let files = tree.distinct_files();
    let earlier_gaps = parcel.gaps.len();
    let reached = needed::find(tree, process, keep, parcel);
    match count_executables(tree) {
        Ok(executables) => parcel.executables = Some(executables),
        Err(error) => parcel.gaps.push(Gap::failed("executables", format!("cannot count executables: {error}"))),
    }
    match packages::inventory(tree, tree.watch()) {
        Ok(Inventory::Listed(installed)) => attribute(tree, &files, installed, &reached, parcel),
        Ok(Inventory::Unlisted { sign }) => {
            let reason = format!("{sign} shows that it was built from packages, but no database lists them");
            omit_packages(Gap::absent("packages", reason), parcel);
        }
        Err(error) => omit_packages(Gap::failed("packages", format!("{error:#}")), parcel),
    }
    if let Err(error) = tree.check_effort() {
        (parcel.executables, parcel.packages, parcel.needed, parcel.unowned) = (None, None, None, None);
        parcel.gaps.truncate(earlier_gaps);
        return Err(error.into());
    }
    parcel.privileged = Some(privileged(tree)?);
    add_sizes(tree, &files, parcel);
    Ok(())
}

/// Fills in the sizes of `parcel`, and says why it has no other figure.
pub(super) fn sizes_alone(tree: &Tree, reason: &str, parcel: &mut Parcel) {
    add_sizes(tree, &tree.distinct_files(), parcel);
    let fields = ["packages", "executables", "needed", "unowned", "privileged"];
    parcel.gaps.extend(fields.map(|field| Gap::absent(field, reason)));
}

fn add_sizes(tree: &Tree, files: &[(NodeId, FileId)], parcel: &mut Parcel) {
    parcel.installed_bytes = Some(total(tree, files));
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
    parcel.gaps.extend([cause, Gap::absent("unowned", reason)]);
    if parcel.needed.is_some() {
        parcel.gaps.push(Gap::absent("needed.packages", reason));
    }
}

/// Says why there are none of the figures that [`tree`] gives.
pub(super) fn omit(parcel: &mut Parcel, reason: &str) {
    let fields = ["installed_bytes", "packages", "executables", "needed", "unowned", "privileged", "unpack_ms"];
    parcel.gaps.extend(fields.map(|field| Gap::absent(field, reason)));
}

fn total(tree: &Tree, files: &[(NodeId, FileId)]) -> Bytes {
    files.iter().map(|&(_, file)| tree.file(file).size).sum()
}

fn count_executables(tree: &Tree) -> io::Result<Executables> {
    let mut directories = HashSet::default();
    for directory in executables::DIRECTORIES {
        directories.extend(tree.find(directory.as_bytes())?);
    }
    let candidates = directories.into_iter().flat_map(|id| tree.children(id)).filter_map(|id| match tree.leaf(id)? {
        Leaf::File(file) => Some(Ok(Candidate::File { mode: tree.file(file).mode })),
        Leaf::Symlink(_) => Some(Ok(Candidate::Symlink)),
        Leaf::Special => None,
        Leaf::Unreadable => Some(Err(io::Error::other(format!("{} cannot be read", path::text(&tree.path(id)))))),
    });
    Ok(executables::count(candidates.collect::<io::Result<Vec<_>>>()?))
}

fn privileged(tree: &Tree) -> io::Result<Vec<PrivilegedFile>> {
    let mut names = tree.names();
    names.retain(|&(_, file)| {
        let file = tree.file(file);
        file.mode & (SETUID | SETGID) != 0 || !file.capabilities.is_empty()
    });
    let describe = |(path, &(_, file))| {
        let File { mode, capabilities, .. } = tree.file(file);
        PrivilegedFile {
            path,
            setuid: mode & SETUID != 0,
            setgid: mode & SETGID != 0,
            capabilities: capabilities.names(),
        }
    };
    let mut found: Vec<_> =
        tree.listed(names.iter().map(|&(id, _)| id))?.into_iter().zip(&names).map(describe).collect();
    found.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(found)
}

/// Shares the files out among the packages.
fn attribute(
    tree: &Tree,
    files: &[(NodeId, FileId)],
    installed: Vec<Installed>,
    reached: &HashSet<FileId>,
    parcel: &mut Parcel,
) {
    let reship_from: Vec<_> =
        (0..parcel.layers.len()).map(|lowest| sharing::download(&parcel.layers[lowest..])).collect();
    if installed.iter().any(|package| matches!(package.owned, Owned::Directory(_))) {
        let reason = "programs in the Nix store lie outside the bin and sbin directories, and are not counted";
        parcel.gaps.push(Gap::note("executables", reason));
    }
    let mut owners = Owners::default();
    let mut items = Vec::new();
    for (index, Installed { name, version, arch, manager, owned }) in installed.into_iter().enumerate() {
        let mut package = Package { name, version, arch, manager: manager.to_owned(), ..Package::default() };
        if let Some(listed) = owned_files(tree, &owned) {
            let own: HashSet<_> =
                listed.iter().filter(|&&file| *owners.entry(file).or_insert(index) == index).collect();
            let lowest_layer = listed.iter().map(|&file| tree.layer_of(file)).min();
            package.installed_bytes = Some(own.iter().map(|&&file| tree.file(file).size).sum());
            package.reship_bytes = lowest_layer.and_then(|layer| reship_from.get(layer).copied());
            package.needed = parcel.needed.as_ref().map(|_| own.iter().any(|file| reached.contains(file)));
        }
        items.push(package);
    }

    let unlisted = items.iter().filter(|package| package.installed_bytes.is_none()).count();
    if unlisted == 0 {
        parcel.unowned = Some(unowned(tree, files, &owners));
    } else {
        let reason =
            format!("{unlisted} of {} packages have no list of their files, so not every owner is known", items.len());
        parcel.gaps.push(Gap::absent("unowned", reason));
    }
    if let Some(needed) = &mut parcel.needed {
        let count = items.iter().filter(|package| package.needed == Some(true)).count() as u64;
        needed.packages = (unlisted == 0 || reached.iter().all(|file| owners.contains_key(file))).then_some(count);
        if needed.packages.is_none() {
            parcel.gaps.push(Gap::absent("needed.packages", "a needed file may belong to a package with no file list"));
        }
    }
    parcel.packages = Some(Packages { count: items.len() as u64, items });
}

/// The regular files of a package that are in the tree, if it is known which they are.
fn owned_files(tree: &Tree, owned: &Owned) -> Option<Vec<FileId>> {
    let node_at = |path: &[u8]| tree.find_name(path).ok().flatten();
    match owned {
        Owned::Unknown => None,
        Owned::Paths(paths) => Some(paths.iter().filter_map(|path| tree.file_id(node_at(path)?)).collect()),
        Owned::Directory(path) => {
            let names = tree.names_under(node_at(path)?);
            Some(names.into_iter().map(|(_, file)| file).collect())
        }
    }
}

fn unowned(tree: &Tree, files: &[(NodeId, FileId)], owners: &Owners) -> Unowned {
    let mut strays: Vec<_> = files.iter().copied().filter(|(_, file)| !owners.contains_key(file)).collect();
    strays.sort_by_key(|&(_, file)| std::cmp::Reverse(tree.file(file).size));
    let describe =
        |&(id, file): &_| SizedFile { path: path::text(&tree.path(id)).into_owned(), bytes: tree.file(file).size };
    let largest = strays.iter().take(LARGEST_UNOWNED).map(describe).collect();
    Unowned { files: strays.len() as u64, bytes: total(tree, &strays), largest }
}
