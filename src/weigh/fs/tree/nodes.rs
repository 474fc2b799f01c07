//! A tree's nodes, and how a path finds one.

use std::cell::Cell;
use std::io;

use foldhash::{HashMap, HashSet};

use crate::Watch;
use crate::weigh::fs::declared::Role;
use crate::weigh::fs::layer::File;
use crate::weigh::io::confined::Confined;
use crate::weigh::io::{interruptible, limits, path};

/// A name in the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NodeId(pub(super) u32);

/// A regular file, which hard links give several names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileId(pub(super) u32);

pub(crate) const ROOT: NodeId = NodeId(0);
/// A long name costs more to look up than a short one.
const BYTES_PER_STEP: u64 = 16;

pub(crate) struct Tree<'a> {
    /// Removed nodes stay here, out of their parents' reach.
    pub(super) nodes: Vec<Node<'a>>,
    pub(super) files: Vec<Source<'a>>,
    /// The paths of hard links and symlinks.
    pub(super) links: Vec<&'a [u8]>,
    /// Each node that was taken out of its directory, with the layer that did so.
    pub(super) removals: Vec<(NodeId, u16)>,
    /// Where a `dir:` root's contents are read on demand.
    pub(super) disk: Option<&'a Confined>,
    pub(super) steps: Cell<u64>,
    pub(super) watch: &'a dyn Watch,
}

/// Where a file came from.
pub(super) struct Source<'a> {
    pub(super) file: &'a File,
    /// As its layer spells it.
    pub(super) path: &'a [u8],
    pub(super) layer: u16,
}

pub(super) struct Node<'a> {
    pub(super) name: &'a [u8],
    pub(super) parent: NodeId,
    pub(super) path_length: u16,
    /// The last layer that wrote it or anything beneath it.
    pub(super) layer: u16,
    pub(super) body: Body<'a>,
    /// `None` for a directory that is only implied.
    pub(super) origin: Option<Origin>,
    pub(super) link: Option<HardLink>,
}

/// A name that was given to a file which had one already.
#[derive(Clone, Copy)]
pub(super) struct HardLink {
    pub(super) role: Option<Role>,
}

/// A name, with the file that it leads to.
type Name = (NodeId, FileId);

/// The entry that gave a node its contents and its owner. Hard links share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Origin {
    pub layer: u16,
    /// Its place in the layer.
    pub entry: u32,
}

pub(super) enum Body<'a> {
    Directory(Box<Directory<'a>>),
    Leaf(Leaf<'a>),
}

#[derive(Default)]
pub(super) struct Directory<'a> {
    pub(super) children: HashMap<&'a [u8], NodeId>,
    /// The layer that has cleared all lower layers out of it.
    pub(super) swept_by: Option<u16>,
}

/// Anything but a directory.
#[derive(Clone, Copy)]
pub(crate) enum Leaf<'a> {
    File(FileId),
    Symlink(&'a [u8]),
    Special,
    Unreadable,
}

/// Where a path leads: the last node that exists, and the names beyond it that do not.
pub(super) struct Destination<'p> {
    pub(super) node: NodeId,
    pub(super) missing: Vec<&'p [u8]>,
    pub(super) passed_a_symlink: bool,
}

impl<'a> Tree<'a> {
    pub(super) fn node(&self, id: NodeId) -> &Node<'a> {
        &self.nodes[id.0 as usize]
    }

    pub(super) fn directory(&self, id: NodeId) -> Option<&Directory<'a>> {
        match &self.node(id).body {
            Body::Directory(directory) => Some(directory),
            Body::Leaf(_) => None,
        }
    }

    pub(crate) fn leaf(&self, id: NodeId) -> Option<Leaf<'a>> {
        match self.node(id).body {
            Body::Leaf(leaf) => Some(leaf),
            Body::Directory(_) => None,
        }
    }

    pub(crate) fn file_id(&self, id: NodeId) -> Option<FileId> {
        match self.leaf(id)? {
            Leaf::File(file) => Some(file),
            _ => None,
        }
    }

    pub(crate) fn file(&self, id: FileId) -> &'a File {
        self.files[id.0 as usize].file
    }

    pub(crate) fn layer_of(&self, id: FileId) -> usize {
        self.files[id.0 as usize].layer.into()
    }

    pub(crate) fn name(&self, id: NodeId) -> &'a [u8] {
        self.node(id).name
    }

    /// The root is its own parent.
    pub(crate) fn parent(&self, id: NodeId) -> NodeId {
        self.node(id).parent
    }

    pub(crate) fn child(&self, parent: NodeId, name: &[u8]) -> Option<NodeId> {
        self.directory(parent)?.children.get(name).copied()
    }

    /// In no particular order.
    pub(crate) fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self.directory(id).into_iter().flat_map(|directory| directory.children.values().copied())
    }

    /// Every name of every regular file at or beneath `top`, in the order in which they were made.
    pub(crate) fn names_under(&self, top: NodeId) -> Vec<(NodeId, FileId)> {
        let mut found = Vec::new();
        let mut pending = vec![top];
        while let Some(id) = pending.pop() {
            if let Some(file) = self.file_id(id) {
                found.push((id, file));
            }
            pending.extend(self.children(id));
        }
        found.sort_unstable_by_key(|(id, _)| id.0);
        found
    }

    pub(crate) fn names(&self) -> Vec<(NodeId, FileId)> {
        self.names_under(ROOT)
    }

    /// Every name in the tree, with each directory before what is in it.
    pub(crate) fn walk(&self) -> impl Iterator<Item = NodeId> {
        let mut pending = vec![ROOT];
        std::iter::from_fn(move || {
            let id = pending.pop()?;
            pending.extend(self.children(id));
            Some(id)
        })
    }

    pub(crate) fn origin(&self, id: NodeId) -> Option<Origin> {
        self.node(id).origin
    }

    /// Every regular file once, under the first of its names.
    pub(crate) fn distinct_files(&self) -> Vec<(NodeId, FileId)> {
        self.files_and_declaring_links().0
    }

    /// [`Self::distinct_files`], and those of their further names that may declare a package.
    pub(crate) fn files_and_declaring_links(&self) -> (Vec<Name>, Vec<Name>) {
        let mut seen = HashSet::default();
        let mut names = self.names();
        let further = names.extract_if(.., |(_, file)| !seen.insert(*file));
        let links = further.filter(|&(id, _)| self.node(id).link.is_some_and(|link| link.role.is_some())).collect();
        (names, links)
    }

    /// The absolute path, which passes through no symlink.
    pub(crate) fn path(&self, id: NodeId) -> Vec<u8> {
        let ancestry = std::iter::successors(Some(id), |&id| (id != ROOT).then(|| self.node(id).parent));
        let mut names: Vec<_> = ancestry.map(|id| self.node(id).name).collect();
        names.reverse();
        names.join(&b'/')
    }

    /// What `path` leads to, with every symlink followed as it would be in a chroot.
    pub(crate) fn find(&self, path: &[u8]) -> io::Result<Option<NodeId>> {
        let destination = self.travel(path, false)?;
        Ok(destination.missing.is_empty().then_some(destination.node))
    }

    /// [`Self::find`], but a symlink at the end is not followed.
    pub(crate) fn find_name(&self, path: &[u8]) -> io::Result<Option<NodeId>> {
        let (directory, name) = path::split(path);
        Ok(self.find(directory)?.and_then(|directory| self.child(directory, name)))
    }

    /// [`Self::find_name`] for each path that leads somewhere. Paths that follow each other in one directory share its look-up.
    pub(crate) fn find_names(&self, paths: &[Vec<u8>]) -> impl Iterator<Item = NodeId> {
        let named = paths.iter().map(|path| path::split(path));
        let mut last = None;
        named.filter_map(move |(directory, name)| {
            last.take_if(|(last_directory, _)| *last_directory != directory);
            let (_, found) = last.get_or_insert_with(|| (directory, self.find(directory).ok().flatten()));
            self.spend(name.len()).ok()?;
            self.child((*found)?, name)
        })
    }

    pub(crate) fn watch(&self) -> &'a dyn Watch {
        self.watch
    }

    /// Fails if the run is stopped, or if look-ups have taken more work than any honest parcel needs. The look-ups
    /// since then failed too, so nothing that was derived from them holds.
    pub(crate) fn check_effort(&self) -> io::Result<()> {
        interruptible::check(self.watch)?;
        limits::PATH_STEPS.check(self.steps.get())
    }

    /// Counts work on `bytes` of paths toward that limit.
    pub(crate) fn spend(&self, bytes: usize) -> io::Result<()> {
        self.steps.set(self.steps.get() + 1 + bytes as u64 / BYTES_PER_STEP);
        limits::PATH_STEPS.check(self.steps.get())
    }

    /// The absolute paths of these nodes, for the record.
    pub(crate) fn listed(&self, nodes: impl Iterator<Item = NodeId> + Clone) -> io::Result<Vec<String>> {
        limits::LISTED.check(nodes.clone().map(|id| u64::from(self.node(id).path_length)).sum())?;
        Ok(nodes.map(|id| path::text(&self.path(id)).into_owned()).collect())
    }

    /// With `past_missing`, as when unpacking, a `..` can lead back out of a name that does not exist.
    pub(super) fn travel<'p>(&self, path: &'p [u8], past_missing: bool) -> io::Result<Destination<'p>>
    where
        'a: 'p,
    {
        interruptible::check(self.watch)?;
        let names = |path: &'p [u8]| path.split(|&byte| byte == b'/');
        let mut node = ROOT;
        let mut missing = Vec::new();
        let mut current = names(path);
        // What is left of each path that a symlink interrupted.
        let mut suspended = Vec::new();
        let mut links = 0;
        while past_missing || missing.is_empty() {
            let Some(name) = current.next() else {
                let Some(outer) = suspended.pop() else { break };
                current = outer;
                continue;
            };
            self.spend(name.len())?;
            if matches!(name, b"" | b".") {
                continue;
            }
            if name == b".." {
                if missing.pop().is_none() {
                    node = self.node(node).parent;
                }
                continue;
            }
            let child = if missing.is_empty() { self.child(node, name) } else { None };
            let Some(child) = child else {
                missing.push(name);
                continue;
            };
            match self.leaf(child) {
                Some(Leaf::Symlink(target)) => {
                    links += 1;
                    limits::LINK_DEPTH.check(links)?;
                    if target.starts_with(b"/") {
                        node = ROOT;
                    }
                    suspended.push(current);
                    current = names(target);
                }
                Some(Leaf::Unreadable) => return Err(self.unreadable(child)),
                _ => node = child,
            }
        }
        Ok(Destination { node, missing, passed_a_symlink: links > 0 })
    }

    /// The error for a [`Leaf::Unreadable`].
    pub(crate) fn unreadable(&self, id: NodeId) -> io::Error {
        io::Error::other(format!("{} cannot be read", path::text(&self.path(id))))
    }
}
