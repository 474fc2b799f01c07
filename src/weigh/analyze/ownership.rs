//! Shares a tree's files out among its packages.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::packages::{Installed, Owned};
use super::sharing;
use crate::record::{Bytes, Field, Gap, Package, Packages, Parcel, SizedFile, Unowned};
use crate::weigh::fs::tree::{FileId, NodeId, Tree};
use crate::weigh::io::path;

const LARGEST_UNOWNED: usize = 10;

/// Which files each package lists, and which package owns each file. A package is its place in the inventory.
pub(crate) struct Owners {
    lists: Vec<Option<Vec<FileId>>>,
    /// Of several that list a file, the first.
    by_file: HashMap<FileId, usize>,
}

impl Owners {
    pub(crate) fn find(tree: &Tree, installed: &[Installed]) -> Self {
        let lists: Vec<_> = installed.iter().map(|package| listed_files(tree, &package.owned)).collect();
        let mut by_file = HashMap::default();
        for (index, listed) in lists.iter().enumerate() {
            for &file in listed.iter().flatten() {
                by_file.entry(file).or_insert(index);
            }
        }
        Self { lists, by_file }
    }

    pub(crate) fn of(&self, file: FileId) -> Option<usize> {
        self.by_file.get(&file).copied()
    }
}

/// Fills in `packages`, `unowned` and `needed.packages`. `files` are all the tree's, and `needed` are the program's.
pub(crate) fn attribute(
    tree: &Tree,
    files: &[(NodeId, FileId)],
    installed: Vec<Installed>,
    owners: &Owners,
    needed: &HashSet<FileId>,
    parcel: &mut Parcel,
) {
    if installed.iter().any(|package| matches!(package.owned, Owned::Directory(_))) {
        let reason = "programs in the Nix store lie outside the bin and sbin directories, and are not counted";
        parcel.gaps.push(Gap::note(Field::Executables, reason));
    }
    let layers = &parcel.layers;
    let download_from: Vec<Bytes> = (0..layers.len()).map(|lowest| sharing::download(&layers[lowest..])).collect();
    let mut items = Vec::new();
    for (index, Installed { name, version, arch, manager, .. }) in installed.into_iter().enumerate() {
        let mut package = Package { name, version, arch, manager: manager.to_owned(), ..Package::default() };
        if let Some(listed) = &owners.lists[index] {
            let own: HashSet<_> = listed.iter().copied().filter(|&file| owners.of(file) == Some(index)).collect();
            let lowest_layer = listed.iter().map(|&file| tree.layer_of(file)).min();
            package.installed_bytes = Some(own.iter().map(|&file| tree.file(file).size).sum());
            package.reship_bytes = lowest_layer.and_then(|layer| download_from.get(layer).copied());
            if parcel.needed.is_some() {
                package.needed = Some(own.iter().any(|file| needed.contains(file)));
            }
        }
        items.push(package);
    }

    let without_list = items.iter().filter(|package| package.installed_bytes.is_none()).count();
    if without_list == 0 {
        parcel.unowned = Some(unowned(tree, files, owners));
    } else {
        let all = items.len();
        let reason =
            format!("{without_list} of {all} packages have no list of their files, so not every owner is known");
        parcel.gaps.push(Gap::absent(Field::Unowned, reason));
    }
    if let Some(figures) = &mut parcel.needed {
        if without_list == 0 || needed.iter().all(|&file| owners.of(file).is_some()) {
            let count = items.iter().filter(|package| package.needed == Some(true)).count();
            figures.packages = Some(count as u64);
        } else {
            parcel
                .gaps
                .push(Gap::absent(Field::NeededPackages, "a needed file may belong to a package with no file list"));
        }
    }
    parcel.packages = Some(Packages { count: items.len() as u64, items });
}

/// The regular files of a package that are in the tree, if it is known which they are.
pub(crate) fn listed_files(tree: &Tree, owned: &Owned) -> Option<Vec<FileId>> {
    match owned {
        Owned::Unknown => None,
        Owned::Paths(paths) => Some(tree.find_names(paths).filter_map(|node| tree.file_id(node)).collect()),
        Owned::Directory(path) => {
            let names = tree.names_under(tree.find_name(path).ok()??);
            Some(names.into_iter().map(|(_, file)| file).collect())
        }
    }
}

fn unowned(tree: &Tree, files: &[(NodeId, FileId)], owners: &Owners) -> Unowned {
    let without_owner = files.iter().filter(|(_, file)| owners.of(*file).is_none());
    let mut sizes: Vec<(NodeId, Bytes)> = without_owner.map(|&(node, file)| (node, tree.file(file).size)).collect();
    sizes.sort_by_key(|&(_, bytes)| Reverse(bytes));
    let describe =
        |&(node, bytes): &(NodeId, Bytes)| SizedFile { path: path::text(&tree.path(node)).into_owned(), bytes };
    Unowned {
        files: sizes.len() as u64,
        bytes: sizes.iter().map(|&(_, bytes)| bytes).sum(),
        largest: sizes.iter().take(LARGEST_UNOWNED).map(describe).collect(),
    }
}
