//! Lays entries onto a tree in order, as `umoci unpack` would onto a disk.

use std::cell::Cell;

use anyhow::{Context, Result, bail, ensure};

use super::nodes::{Body, Directory, FileId, HardLink, Leaf, Node, NodeId, Origin, ROOT, Source, Tree};
use crate::Watch;
use crate::weigh::fs::declared::Role;
use crate::weigh::fs::layer::{Entry, EntryKind};
use crate::weigh::io::confined::Confined;
use crate::weigh::io::{interruptible, limits, path};

/// The directory of the entry before, which most entries share. It is kept only if its path has no symlink, since
/// nothing that is put in it can then change where that path leads.
type LastDirectory<'a> = Option<(&'a [u8], NodeId)>;

impl<'a> Tree<'a> {
    /// The tree of these layers, lowest first.
    pub(crate) fn of_layers(layers: impl IntoIterator<Item = &'a [Entry]>, watch: &'a dyn Watch) -> Result<Self> {
        let mut tree = Self::empty(None, watch);
        let mut last = None;
        for (entries, layer) in layers.into_iter().zip(0..) {
            for (entry, index) in entries.iter().zip(0..) {
                let outcome = if path::is_whiteout(&entry.path) {
                    last = None;
                    tree.white_out(&entry.path, layer)
                } else {
                    tree.add(entry, Origin { layer, entry: index }, &mut last)
                };
                outcome
                    .with_context(|| format!("layer {} cannot unpack /{:.200}", layer + 1, path::text(&entry.path)))?;
            }
        }
        Ok(tree)
    }

    /// The tree of a whole root, in which a whiteout's name means nothing. A directory's contents are on `disk`.
    pub(crate) fn of_root(entries: &'a [Entry], disk: Option<&'a Confined>, watch: &'a dyn Watch) -> Result<Self> {
        let mut tree = Self::empty(disk, watch);
        let mut last = None;
        for (entry, index) in entries.iter().zip(0..) {
            let outcome = tree.add(entry, Origin { layer: 0, entry: index }, &mut last);
            outcome.with_context(|| format!("cannot unpack /{:.200}", path::text(&entry.path)))?;
        }
        Ok(tree)
    }

    fn empty(disk: Option<&'a Confined>, watch: &'a dyn Watch) -> Self {
        let body = Body::Directory(Box::default());
        let root = Node { name: b"", parent: ROOT, path_length: 0, layer: 0, body, origin: None, link: None };
        Self {
            nodes: vec![root],
            files: Vec::new(),
            links: Vec::new(),
            removals: Vec::new(),
            disk,
            steps: Cell::new(0),
            watch,
        }
    }

    fn add(&mut self, entry: &'a Entry, mut origin: Origin, last: &mut LastDirectory<'a>) -> Result<()> {
        let layer = origin.layer;
        let (directory, name) = path::split(&entry.path);
        if name.is_empty() {
            ensure!(matches!(entry.kind, EntryKind::Directory), "the root can only be a directory");
            self.set_origin(ROOT, origin);
            return Ok(());
        }
        let parent = self.make_directories(directory, layer, last)?;
        let existing = self.child(parent, name).filter(|&id| self.directory(id).is_some());
        if let (EntryKind::Directory, Some(existing)) = (&entry.kind, existing) {
            self.mark(existing, layer);
            self.set_origin(existing, origin);
            return Ok(());
        }
        self.unlink(parent, name, layer);
        if matches!(entry.kind, EntryKind::HardLink(_) | EntryKind::Symlink(_)) {
            self.links.push(&entry.path);
        }
        let body = match &entry.kind {
            EntryKind::Directory => Body::Directory(Box::default()),
            EntryKind::File(file) => {
                self.files.push(Source { file, path: &entry.path, layer });
                Body::Leaf(Leaf::File(FileId(self.files.len() as u32 - 1)))
            }
            EntryKind::HardLink(target) => {
                let linked = self.existing_name(target)?.and_then(|id| self.leaf(id).zip(self.origin(id)));
                let Some((leaf, first_origin)) = linked else {
                    bail!("it is a hard link to /{:.200}, which is not a file there", path::text(target));
                };
                origin = first_origin;
                Body::Leaf(leaf)
            }
            EntryKind::Symlink(target) => Body::Leaf(Leaf::Symlink(target)),
            EntryKind::Special => Body::Leaf(Leaf::Special),
            EntryKind::Unreadable => Body::Leaf(Leaf::Unreadable),
        };
        let created = self.create(parent, name, body, layer)?;
        self.set_origin(created, origin);
        if matches!(entry.kind, EntryKind::HardLink(_)) {
            self.nodes[created.0 as usize].link = Some(HardLink { role: Role::of(&entry.path) });
        }
        Ok(())
    }

    fn set_origin(&mut self, id: NodeId, origin: Origin) {
        self.nodes[id.0 as usize].origin = Some(origin);
    }

    fn make_directories(&mut self, path: &'a [u8], layer: u16, last: &mut LastDirectory<'a>) -> Result<NodeId> {
        if let Some((_, directory)) = last.filter(|(last_path, _)| *last_path == path) {
            interruptible::check(self.watch)?;
            return Ok(directory);
        }
        let destination = self.travel(path, true)?;
        let mut at = destination.node;
        if self.directory(at).is_none() {
            // As in an overlay, a directory that a layer only implies still replaces a file.
            at = self.create(self.node(at).parent, self.node(at).name, Body::Directory(Box::default()), layer)?;
        }
        for name in destination.missing {
            at = self.create(at, name, Body::Directory(Box::default()), layer)?;
        }
        *last = (!destination.passed_a_symlink).then_some((path, at));
        Ok(at)
    }

    fn existing_directory(&self, path: &[u8]) -> Result<Option<NodeId>> {
        let destination = self.travel(path, true)?;
        Ok(destination.missing.is_empty().then_some(destination.node))
    }

    fn existing_name(&self, path: &[u8]) -> Result<Option<NodeId>> {
        let (directory, name) = path::split(path);
        Ok(self.existing_directory(directory)?.and_then(|directory| self.child(directory, name)))
    }

    fn create(&mut self, parent: NodeId, name: &'a [u8], body: Body<'a>, layer: u16) -> Result<NodeId> {
        let path_length = u64::from(self.node(parent).path_length) + 1 + name.len() as u64;
        limits::PATH.check(path_length)?;
        limits::FILES.check(self.nodes.len() as u64)?;
        let id = NodeId(self.nodes.len() as u32);
        self.nodes.push(Node { name, parent, path_length: path_length as u16, layer, body, origin: None, link: None });
        let replaced = self.directory_mut(parent).and_then(|directory| directory.children.insert(name, id));
        self.removals.extend(replaced.map(|replaced| (replaced, layer)));
        self.mark(parent, layer);
        Ok(id)
    }

    /// Records that `layer` wrote here, which shields the place from that layer's own whiteouts.
    fn mark(&mut self, mut id: NodeId, layer: u16) {
        while self.node(id).layer != layer {
            self.nodes[id.0 as usize].layer = layer;
            id = self.node(id).parent;
        }
    }

    fn white_out(&mut self, marker: &[u8], layer: u16) -> Result<()> {
        let (directory, name) = path::split(marker);
        let Some(directory) = self.existing_directory(directory)? else { return Ok(()) };
        let target = match &name[path::WHITEOUT.len()..] {
            _ if name == path::OPAQUE => {
                self.sweep(directory, layer);
                return Ok(());
            }
            b"" | b"." => Some(directory),
            b".." => Some(self.node(directory).parent),
            hidden => self.child(directory, hidden),
        };
        match target {
            Some(id) if id == ROOT || self.node(id).layer == layer => self.sweep(id, layer),
            Some(id) => self.unlink(self.node(id).parent, self.node(id).name, layer),
            None => {}
        }
        Ok(())
    }

    /// Removes all that lower layers left beneath `top`.
    fn sweep(&mut self, top: NodeId, layer: u16) {
        let mut pending = vec![top];
        while let Some(id) = pending.pop() {
            let Some(directory) = self.directory_mut(id) else { continue };
            if directory.swept_by == Some(layer) {
                continue;
            }
            let mut children = std::mem::take(&mut directory.children);
            let lower = children.extract_if(|_, child| self.nodes[child.0 as usize].layer != layer);
            self.removals.extend(lower.map(|(_, child)| (child, layer)));
            pending.extend(children.values());
            self.nodes[id.0 as usize].body = Body::Directory(Box::new(Directory { children, swept_by: Some(layer) }));
        }
    }

    fn unlink(&mut self, parent: NodeId, name: &[u8], layer: u16) {
        let removed = self.directory_mut(parent).and_then(|directory| directory.children.remove(name));
        self.removals.extend(removed.map(|removed| (removed, layer)));
    }

    fn directory_mut(&mut self, id: NodeId) -> Option<&mut Directory<'a>> {
        match &mut self.nodes[id.0 as usize].body {
            Body::Directory(directory) => Some(directory),
            Body::Leaf(_) => None,
        }
    }
}
