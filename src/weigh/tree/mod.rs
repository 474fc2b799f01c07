//! The file system that a runtime would see. It borrows its names from the entries it was built of.

mod contents;
mod unpack;

use std::cell::Cell;
use std::io;

use foldhash::{HashMap, HashSet};

use super::confined::Confined;
use super::layer::File;
use super::{interruptible, limits};
use crate::Watch;

/// A name in the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct NodeId(u32);

/// A regular file, which hard links give several names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct FileId(u32);

const ROOT: NodeId = NodeId(0);
/// A long name costs more to look up than a short one.
const BYTES_PER_STEP: u64 = 16;

pub(super) struct Tree<'a> {
    /// Removed nodes stay here, out of their parents' reach.
    nodes: Vec<Node<'a>>,
    files: Vec<Source<'a>>,
    /// The paths of links whose names say that what they lead to will be read.
    links_to_read: Vec<&'a [u8]>,
    /// Where a `dir:` root's contents are read on demand.
    disk: Option<&'a Confined>,
    steps: Cell<u64>,
    watch: &'a dyn Watch,
}

/// Where a file came from.
struct Source<'a> {
    file: &'a File,
    /// As its layer spells it.
    path: &'a [u8],
    layer: u16,
}

struct Node<'a> {
    name: &'a [u8],
    parent: NodeId,
    path_length: u16,
    /// The last layer that wrote it or anything beneath it.
    layer: u16,
    body: Body<'a>,
}

enum Body<'a> {
    Directory(Box<Directory<'a>>),
    Leaf(Leaf<'a>),
}

#[derive(Default)]
struct Directory<'a> {
    children: HashMap<&'a [u8], NodeId>,
    /// The layer that has cleared all lower layers out of it.
    swept_by: Option<u16>,
}

/// Anything but a directory.
#[derive(Clone, Copy)]
pub(super) enum Leaf<'a> {
    File(FileId),
    Symlink(&'a [u8]),
    Special,
    Unreadable,
}

/// Where a path leads: the last node that exists, and the names beyond it that do not.
struct Destination<'p> {
    node: NodeId,
    missing: Vec<&'p [u8]>,
}

impl<'a> Tree<'a> {
    fn node(&self, id: NodeId) -> &Node<'a> {
        &self.nodes[id.0 as usize]
    }

    fn directory(&self, id: NodeId) -> Option<&Directory<'a>> {
        match &self.node(id).body {
            Body::Directory(directory) => Some(directory),
            Body::Leaf(_) => None,
        }
    }

    pub(super) fn leaf(&self, id: NodeId) -> Option<Leaf<'a>> {
        match self.node(id).body {
            Body::Leaf(leaf) => Some(leaf),
            Body::Directory(_) => None,
        }
    }

    pub(super) fn file_id(&self, id: NodeId) -> Option<FileId> {
        match self.leaf(id)? {
            Leaf::File(file) => Some(file),
            _ => None,
        }
    }

    pub(super) fn file(&self, id: FileId) -> &'a File {
        self.files[id.0 as usize].file
    }

    pub(super) fn layer_of(&self, id: FileId) -> usize {
        self.files[id.0 as usize].layer.into()
    }

    fn child(&self, parent: NodeId, name: &[u8]) -> Option<NodeId> {
        self.directory(parent)?.children.get(name).copied()
    }

    /// In no particular order.
    pub(super) fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self.directory(id).into_iter().flat_map(|directory| directory.children.values().copied())
    }

    /// Every name of every regular file at or beneath `top`, in the order in which they were made.
    pub(super) fn names_under(&self, top: NodeId) -> Vec<(NodeId, FileId)> {
        let mut found = Vec::new();
        let mut pending = vec![top];
        while let Some(id) = pending.pop() {
            found.extend(self.file_id(id).map(|file| (id, file)));
            pending.extend(self.children(id));
        }
        found.sort_unstable_by_key(|(id, _)| id.0);
        found
    }

    pub(super) fn names(&self) -> Vec<(NodeId, FileId)> {
        self.names_under(ROOT)
    }

    /// Every regular file once, under the first of its names.
    pub(super) fn distinct_files(&self) -> Vec<(NodeId, FileId)> {
        let mut seen = HashSet::default();
        self.names().into_iter().filter(|&(_, file)| seen.insert(file)).collect()
    }

    /// The absolute path, which passes through no symlink.
    pub(super) fn path(&self, id: NodeId) -> Vec<u8> {
        let ancestry = std::iter::successors(Some(id), |&id| (id != ROOT).then(|| self.node(id).parent));
        let mut names: Vec<_> = ancestry.map(|id| self.node(id).name).collect();
        names.reverse();
        names.join(&b'/')
    }

    /// What `path` leads to, with every symlink followed as it would be in a chroot.
    pub(super) fn find(&self, path: &[u8]) -> io::Result<Option<NodeId>> {
        let destination = self.travel(path, false)?;
        Ok(destination.missing.is_empty().then_some(destination.node))
    }

    /// [`Self::find`], but a symlink at the end is not followed.
    pub(super) fn find_name(&self, path: &[u8]) -> io::Result<Option<NodeId>> {
        let (directory, name) = super::path::split(path);
        Ok(self.find(directory)?.and_then(|directory| self.child(directory, name)))
    }

    pub(super) fn watch(&self) -> &'a dyn Watch {
        self.watch
    }

    /// Fails if the run is stopped, or if look-ups have taken more work than any honest parcel needs. The look-ups
    /// since then failed too, so nothing that was derived from them holds.
    pub(super) fn check_effort(&self) -> io::Result<()> {
        interruptible::check(self.watch)?;
        limits::PATH_STEPS.check(self.steps.get())
    }

    /// Counts work on `bytes` of paths toward that limit.
    pub(super) fn spend(&self, bytes: usize) -> io::Result<()> {
        self.steps.set(self.steps.get() + 1 + bytes as u64 / BYTES_PER_STEP);
        limits::PATH_STEPS.check(self.steps.get())
    }

    /// The absolute paths of these nodes, for the record.
    pub(super) fn listed(&self, nodes: impl Iterator<Item = NodeId> + Clone) -> io::Result<Vec<String>> {
        limits::LISTED.check(nodes.clone().map(|id| u64::from(self.node(id).path_length)).sum())?;
        Ok(nodes.map(|id| super::path::text(&self.path(id)).into_owned()).collect())
    }

    /// With `past_missing`, as when unpacking, a `..` can lead back out of a name that does not exist.
    fn travel<'p>(&self, path: &'p [u8], past_missing: bool) -> io::Result<Destination<'p>>
    where
        'a: 'p,
    {
        interruptible::check(self.watch)?;
        let names = |path: &'p [u8]| path.split(|&byte| byte == b'/');
        let (mut node, mut missing) = (ROOT, Vec::new());
        let (mut current, mut suspended) = (names(path), Vec::new());
        let mut links = 0;
        while past_missing || missing.is_empty() {
            let Some(name) = current.next() else {
                let Some(outer) = suspended.pop() else { break };
                current = outer;
                continue;
            };
            self.spend(name.len())?;
            match name {
                b"" | b"." => {}
                b".." if missing.pop().is_some() => {}
                b".." => node = self.node(node).parent,
                _ => match self.child(node, name).filter(|_| missing.is_empty()).map(|id| (id, self.leaf(id))) {
                    None => missing.push(name),
                    Some((_, Some(Leaf::Symlink(target)))) => {
                        links += 1;
                        limits::LINK_DEPTH.check(links)?;
                        node = if target.starts_with(b"/") { ROOT } else { node };
                        suspended.push(std::mem::replace(&mut current, names(target)));
                    }
                    Some((id, Some(Leaf::Unreadable))) => {
                        return Err(io::Error::other(format!("{} cannot be read", super::path::text(&self.path(id)))));
                    }
                    Some((id, _)) => node = id,
                },
            }
        }
        Ok(Destination { node, missing })
    }
}
