//! Chooses the part of a tree that the record keeps.
//!
//! A directory's subdirectories are listed all together where there is room, since a later diff can then tell a
//! directory that is new from one that was too small to list.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use foldhash::{HashMap, HashSet};

use crate::record::{Bytes, SizeTree};
use crate::weigh::fs::tree::{FileId, NodeId, ROOT, Tree};

const MOST_PATHS: usize = 1200;
/// The largest paths are listed whatever their neighbours are.
const MOST_LARGE_PATHS: usize = 400;
/// A large path holds at least one part in this many.
const LARGE_SHARE: u64 = 1000;

struct Sizes<'t, 'a> {
    tree: &'t Tree<'a>,
    /// Only the directories that hold a byte.
    directories: HashMap<NodeId, Bytes>,
    total: Bytes,
}

/// `unclaimed` are some of `files`, in the same order.
pub(super) fn upper_part(tree: &Tree, files: &[(NodeId, FileId)], unclaimed: Option<&[(NodeId, FileId)]>) -> SizeTree {
    let sizes = Sizes::of(tree, files);
    let mut listed = sizes.largest(files);
    listed.insert(ROOT);
    sizes.open_directories(&mut listed);

    let unclaimed_files = unclaimed.unwrap_or_default();
    let unclaimed_sizes = Sizes::of(tree, unclaimed_files);
    let mut kept = SizeTree { unclaimed: unclaimed.map(|_| BTreeMap::new()), ..SizeTree::default() };
    for &node in &listed {
        let mut path = spelled(&tree.path(node));
        let (bytes, unclaimed_bytes) = if let Some(file) = tree.file_id(node) {
            let is_unclaimed = unclaimed_files.binary_search_by_key(&node, |&(node, _)| node).is_ok();
            let size = tree.file(file).size;
            (size, if is_unclaimed { size } else { Bytes(0) })
        } else {
            path.push('/');
            (sizes.of_directory(node), unclaimed_sizes.of_directory(node))
        };
        if sizes.subdirectories(node).any(|child| !listed.contains(&child)) {
            kept.cut.insert(path.clone());
        }
        if let Some(unclaimed) = kept.unclaimed.as_mut().filter(|_| unclaimed_bytes.0 > 0) {
            unclaimed.insert(path.clone(), unclaimed_bytes);
        }
        kept.paths.insert(path, bytes);
    }
    kept
}

/// As text that no other path has.
fn spelled(path: &[u8]) -> String {
    let mut text = String::with_capacity(path.len() + 1);
    for chunk in path.utf8_chunks() {
        text += &chunk.valid().replace('\\', r"\\");
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

impl<'t, 'a> Sizes<'t, 'a> {
    fn of(tree: &'t Tree<'a>, files: &[(NodeId, FileId)]) -> Self {
        let mut directories: HashMap<NodeId, Bytes> = HashMap::default();
        for &(node, file) in files.iter().filter(|(_, file)| tree.file(*file).size.0 > 0) {
            *directories.entry(tree.parent(node)).or_default() += tree.file(file).size;
        }
        // A directory is made before anything in it, so the last one has all its bytes.
        let mut pending: BinaryHeap<NodeId> = directories.keys().copied().collect();
        while let Some(directory) = pending.pop().filter(|&directory| directory != ROOT) {
            let (parent, bytes) = (tree.parent(directory), directories[&directory]);
            *directories.entry(parent).or_insert_with(|| {
                pending.push(parent);
                Bytes(0)
            }) += bytes;
        }
        let total = directories.get(&ROOT).copied().unwrap_or_default();
        Self { tree, directories, total }
    }

    fn of_directory(&self, node: NodeId) -> Bytes {
        self.directories.get(&node).copied().unwrap_or_default()
    }

    fn subdirectories(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.tree.children(node).filter(|child| self.directories.contains_key(child))
    }

    /// A directory is as large as anything in it and was made before it, so each of these has its parent among them.
    fn largest(&self, files: &[(NodeId, FileId)]) -> HashSet<NodeId> {
        let files = files.iter().map(|&(node, file)| (node, self.tree.file(file).size));
        let directories = self.directories.iter().map(|(&node, &bytes)| (node, bytes));
        let mut large: Vec<_> =
            files.chain(directories).filter(|(_, bytes)| bytes.0 > self.total.0 / LARGE_SHARE).collect();
        large.sort_unstable_by_key(|&(node, bytes)| (Reverse(bytes), node));
        large.iter().take(MOST_LARGE_PATHS).map(|&(node, _)| node).collect()
    }

    /// Lists all the subdirectories of one directory after another, those that give the most for their room first.
    fn open_directories(&self, listed: &mut HashSet<NodeId>) {
        let mut queue: BinaryHeap<_> = listed.iter().filter_map(|&node| self.worth(node, listed)).collect();
        while let Some((_, Reverse(node))) = queue.pop() {
            let unlisted: Vec<NodeId> = self.subdirectories(node).filter(|child| !listed.contains(child)).collect();
            if listed.len() + unlisted.len() <= MOST_PATHS {
                listed.extend(&unlisted);
                queue.extend(unlisted.into_iter().filter_map(|child| self.worth(child, listed)));
            }
        }
    }

    /// `None` if there is nothing to open. A small directory near the root, such as `/app`, is where things get added.
    fn worth(&self, node: NodeId, listed: &HashSet<NodeId>) -> Option<(u64, Reverse<NodeId>)> {
        const BITS_LOST_PER_LEVEL: usize = 4;
        let room = self.subdirectories(node).filter(|child| !listed.contains(child)).count() as u64;
        let ancestry = std::iter::successors(Some(node), |&node| Some(self.tree.parent(node)));
        let depth = ancestry.take_while(|&node| node != ROOT).take(15).count();
        let for_its_place = Bytes(self.total.0 >> (BITS_LOST_PER_LEVEL * depth));
        Some(((self.of_directory(node) + for_its_place).0.checked_div(room)?, Reverse(node)))
    }
}
