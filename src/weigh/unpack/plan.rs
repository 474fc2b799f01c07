//! What a finished tree puts on disk, in the order in which its source gives it.

use anyhow::Result;

use crate::sys::room::Demand;
use crate::weigh::fs::tree::{Leaf, NodeId, Origin, Tree};
use crate::weigh::io::{interruptible, limits};

/// A path from the root, which is `.`. Every name in it but the last is a real directory.
pub(in crate::weigh) type SafePath = Box<[u8]>;

pub(in crate::weigh) struct Plan {
    /// The root is first, and each comes before those in it.
    pub directories: Vec<SafePath>,
    /// In the order of their origins.
    pub items: Vec<Item>,
    pub demand: Demand,
    /// About how much memory this takes.
    pub held_bytes: u64,
}

/// What one entry of the source becomes.
pub(in crate::weigh) struct Item {
    pub origin: Origin,
    pub shape: Shape,
    pub path: SafePath,
    pub hard_links: Vec<SafePath>,
}

pub(in crate::weigh) enum Shape {
    /// Its place in [`Plan::directories`].
    Directory(usize),
    File {
        size: u64,
    },
    Symlink(Box<[u8]>),
    /// A FIFO, or a device or socket, which is left out.
    Special,
}

impl Plan {
    /// `is_wanted` must hold for the root, and for the directory of all that it holds for.
    pub(in crate::weigh) fn of(tree: &Tree, is_wanted: impl Fn(NodeId) -> bool) -> Result<Self> {
        let mut plan = Self { directories: Vec::new(), items: Vec::new(), demand: Demand::default(), held_bytes: 0 };
        for node in tree.walk().filter(|&node| is_wanted(node)) {
            interruptible::check(tree.watch())?;
            let path: SafePath = tree.path(node).strip_prefix(b"/").unwrap_or(b".").into();
            let shape = match tree.leaf(node) {
                None => {
                    plan.hold(path.len())?;
                    plan.demand.add_directory();
                    plan.directories.push(path.clone());
                    Shape::Directory(plan.directories.len() - 1)
                }
                Some(Leaf::File(file)) => Shape::File { size: tree.file(file).size.0 },
                Some(Leaf::Symlink(target)) => {
                    plan.hold(target.len())?;
                    Shape::Symlink(target.into())
                }
                Some(Leaf::Special) => Shape::Special,
                Some(Leaf::Unreadable) => return Err(tree.unreadable(node).into()),
            };
            if let Some(origin) = tree.origin(node) {
                plan.hold(path.len())?;
                plan.items.push(Item { origin, shape, path, hard_links: Vec::new() });
            }
        }
        plan.join_hard_links();
        for item in &plan.items {
            match item.shape {
                Shape::Directory(_) => {}
                Shape::File { size } => plan.demand.add_file(size),
                Shape::Symlink(_) | Shape::Special => plan.demand.add_file(0),
            }
        }
        limits::WRITTEN.check(plan.demand.bytes)?;
        Ok(plan)
    }

    fn hold(&mut self, bytes: usize) -> Result<()> {
        self.held_bytes += bytes as u64;
        Ok(limits::PLANNED.check(self.held_bytes)?)
    }

    fn join_hard_links(&mut self) {
        self.items.sort_unstable_by(|a, b| (a.origin, &a.path).cmp(&(b.origin, &b.path)));
        self.items.dedup_by(|later, first| {
            let is_same_file = later.origin == first.origin;
            if is_same_file {
                first.hard_links.push(std::mem::take(&mut later.path));
            }
            is_same_file
        });
    }
}
