//! The file system that a runtime would see. It borrows its names from the entries it was built of.

mod contents;
mod files;
mod nodes;
mod unpack;

pub(crate) use files::Files;
pub(crate) use nodes::{FileId, Leaf, NodeId, Origin, Tree};
