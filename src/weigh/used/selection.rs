//! Some of a tree's names, with every directory and symlink on the way to each.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use foldhash::HashSet;

use crate::sys::trace::touches::{Reach, Touch, Touches};
use crate::sys::trace::walk::{Found, walk};
use crate::weigh::fs::tree::{FileId, Leaf, NodeId, ROOT, Tree};

/// A runtime puts file systems of the kernel's here.
const KERNELS_DIRECTORIES: [&[u8]; 3] = [b"/dev", b"/proc", b"/sys"];
/// A runtime reads these to start the service as its user.
const ACCOUNTS: [&[u8]; 2] = [b"/etc/passwd", b"/etc/group"];

/// What one run of a service showed.
pub(crate) struct Observation {
    pub touches: Touches,
    /// Where it saw files of the host's in place of the parcel's.
    pub mount_points: Vec<PathBuf>,
}

pub(in crate::weigh) struct Selection<'t> {
    pub tree: &'t Tree<'t>,
    nodes: HashSet<NodeId>,
    /// The paths beneath which nothing is the tree's.
    covered: HashSet<Vec<u8>>,
}

impl<'t> Selection<'t> {
    pub fn empty(tree: &'t Tree<'t>) -> Self {
        Self { tree, nodes: HashSet::from_iter([ROOT]), covered: HashSet::default() }
    }

    pub fn observed(tree: &'t Tree<'t>, observation: &Observation) -> io::Result<Self> {
        let mut selection = Self::empty(tree);
        selection.covered.extend(KERNELS_DIRECTORIES.map(<[u8]>::to_vec));
        for point in &observation.mount_points {
            let Some(node) = selection.add(point.as_os_str().as_bytes(), Reach::Target) else { continue };
            selection.covered.insert(tree.path(node));
            if tree.leaf(node).is_some() {
                selection.nodes.remove(&node);
            }
        }
        observation.touches.follow(ROOT, |touch| selection.add_touch(touch));
        for path in ACCOUNTS {
            selection.add(path, Reach::Target);
        }
        selection.covered.clear();
        tree.check_effort()?;
        Ok(selection)
    }

    /// Adds the tree's own files at the paths that were touched in a mount. Without the mount, a service finds those.
    pub fn add_what_mounts_hid(&mut self, observation: &Observation) {
        let tree = self.tree;
        let points =
            observation.mount_points.iter().filter_map(|point| tree.find(point.as_os_str().as_bytes()).ok()?);
        let points: HashSet<_> = points.collect();
        if points.is_empty() {
            return;
        }
        self.covered.extend(KERNELS_DIRECTORIES.map(<[u8]>::to_vec));
        observation.touches.follow(ROOT, |touch| {
            let end = self.add_touch(touch)?;
            let mut ancestry = std::iter::successors(Some(end), |&node| (node != ROOT).then(|| tree.parent(node)));
            if ancestry.any(|node| points.contains(&node)) {
                // The tree may have a symlink where the mount had none.
                self.add(&tree.path(end), Reach::Target);
            }
            Some(end)
        });
        self.covered.clear();
    }

    pub fn extend(&mut self, other: &Self) {
        self.nodes.extend(&other.nodes);
    }

    /// Returns where the path leads. Of one that leads nowhere, the part that exists is added.
    pub fn add(&mut self, path: &[u8], reach: Reach) -> Option<NodeId> {
        self.add_touch(Touch { root: ROOT, start: ROOT, path, reach })
    }

    fn add_touch(&mut self, Touch { root, start, path, reach }: Touch<NodeId>) -> Option<NodeId> {
        let whole = [&self.tree.path(start)[..], path].join(&b'/');
        let end = walk(&whole, &self.tree.path(root), reach != Reach::Name, |name| self.step_on(name))?;
        let node = self.tree.find_name(&end).ok()?.unwrap_or(ROOT);
        if reach == Reach::Contents {
            self.add_beneath(node);
        }
        Some(node)
    }

    fn step_on(&mut self, name: &[u8]) -> Option<Found> {
        let node = self.tree.find_name(name).ok()??;
        let leaf = self.tree.leaf(node);
        if self.covered.contains(name) {
            self.nodes.extend(leaf.is_none().then_some(node));
            return None;
        }
        self.nodes.insert(node);
        Some(match leaf {
            None => Found::Directory,
            Some(Leaf::Symlink(target)) => Found::Symlink(target.to_vec()),
            Some(_) => Found::Other,
        })
    }

    /// Adds and returns all that is in a directory which has been added. It follows no symlink.
    pub fn add_beneath(&mut self, top: NodeId) -> Vec<NodeId> {
        let mut found: Vec<_> = self.tree.children(top).collect();
        let mut next = 0;
        while let Some(&node) = found.get(next) {
            found.extend(self.tree.children(node));
            next += 1;
        }
        self.nodes.extend(&found);
        found
    }

    pub fn contains(&self, node: NodeId) -> bool {
        self.nodes.contains(&node)
    }

    pub fn retain(&mut self, is_wanted: impl Fn(NodeId) -> bool) {
        self.nodes.retain(|&node| is_wanted(node));
    }

    pub fn files(&self) -> HashSet<FileId> {
        self.nodes.iter().filter_map(|&node| self.tree.file_id(node)).collect()
    }

    /// In order, and without the root.
    pub fn paths(&self) -> io::Result<Vec<String>> {
        let mut paths = self.tree.listed(self.nodes.iter().copied())?;
        paths.retain(|path| !path.is_empty());
        paths.sort();
        Ok(paths)
    }
}
