//! The file system that a runtime would see. It borrows its names from the entries it was built of.

mod contents;
mod examine;
mod files;
mod hidden;
mod nodes;
mod unpack;

pub(crate) use files::Files;
pub(crate) use hidden::Buried;
pub(crate) use nodes::{FileId, Leaf, NodeId, Origin, ROOT, Tree};
