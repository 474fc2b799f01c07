//! The files that layers added and then took away.

use super::nodes::{Body, FileId, Leaf, NodeId, Tree};

/// Later than any layer.
const NEVER: u16 = u16::MAX;

/// A file that has lost all its names.
#[derive(Clone, Copy)]
pub(crate) struct Buried {
    pub file: FileId,
    /// The name that it kept the longest.
    pub node: NodeId,
    /// The layer that took that name.
    pub by_layer: usize,
}

impl Tree<'_> {
    /// In the order in which they were made.
    pub(crate) fn buried(&self) -> Vec<Buried> {
        let mut gone_at = vec![NEVER; self.nodes.len()];
        for &(node, layer) in &self.removals {
            gone_at[node.0 as usize] = layer;
        }
        let mut last_names: Vec<Option<(u16, NodeId)>> = vec![None; self.files.len()];
        // A directory is made before anything in it.
        for (index, node) in self.nodes.iter().enumerate() {
            gone_at[index] = gone_at[index].min(gone_at[node.parent.0 as usize]);
            if let Body::Leaf(Leaf::File(file)) = node.body {
                let last = &mut last_names[file.0 as usize];
                if last.is_none_or(|(layer, _)| layer < gone_at[index]) {
                    *last = Some((gone_at[index], NodeId(index as u32)));
                }
            }
        }
        let bury = |(last, file): (Option<(u16, NodeId)>, u32)| {
            let (layer, node) = last.filter(|&(layer, _)| layer != NEVER)?;
            Some(Buried { file: FileId(file), node, by_layer: layer.into() })
        };
        last_names.into_iter().zip(0..).filter_map(bury).collect()
    }

    /// For each hidden file, the one that the layer which hid it put in its place.
    pub(crate) fn successors(&self, buried: &[Buried]) -> Vec<Option<FileId>> {
        let mut successors = vec![None; buried.len()];
        for (node, index) in self.nodes.iter().zip(0..) {
            let Body::Leaf(Leaf::File(file)) = node.body else { continue };
            for (old, successor) in buried.iter().zip(&mut successors) {
                let is_later = index > old.node.0 && usize::from(node.layer) == old.by_layer && file != old.file;
                if is_later && successor.is_none() && self.is_same_path(NodeId(index), old.node) {
                    *successor = Some(file);
                }
            }
        }
        successors
    }

    fn is_same_path(&self, mut one: NodeId, mut other: NodeId) -> bool {
        while one != other {
            let (this, that) = (self.node(one), self.node(other));
            if this.path_length != that.path_length || this.name != that.name {
                return false;
            }
            (one, other) = (this.parent, that.parent);
        }
        true
    }
}
