//! A parcel that has been weighed, with what it takes to read its files again.

use anyhow::Result;

use super::fs::tree::Tree;
use super::image::{self, OpenImage};
use super::install::{Beneath, Manager};
use super::root_archive::OpenArchive;
use super::root_directory::OpenDirectory;
use crate::Watch;

pub(super) enum Opened<'a> {
    Image(Box<OpenImage<'a>>),
    Directory(OpenDirectory),
    Archive(OpenArchive),
    Plan {
        manager: Manager,
        beneath: Beneath,
    },
    /// A root of which at most the download was measured.
    Unread,
}

impl Opened<'_> {
    /// `None` unless its files were read.
    pub(super) fn tree<'t>(&'t self, watch: &'t dyn Watch) -> Result<Option<Tree<'t>>> {
        let tree = match self {
            Self::Image(open) => open.summaries.as_ref().map(|summaries| image::stack(summaries, watch)),
            Self::Directory(open) => Some(Tree::of_root(&open.listing.entries, Some(&open.disk), watch)),
            Self::Archive(open) => Some(Tree::of_root(&open.summary.entries, None, watch)),
            Self::Plan { .. } | Self::Unread => None,
        };
        tree.transpose()
    }
}
