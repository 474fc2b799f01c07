//! Where the items of a plan go.

use std::fs::File;

use anyhow::Result;
use nix::sys::time::TimeSpec;

use super::plan::Item;
use crate::weigh::fs::layer::Attributes;

/// Of a directory that no entry describes.
pub(in crate::weigh) const IMPLIED: Attributes =
    Attributes { uid: 0, gid: 0, mode: 0o755, modified: TimeSpec::new(0, 0), xattrs: Vec::new() };

/// Several threads may add to it at once.
pub(in crate::weigh) trait Sink: Sync {
    /// `index` is its place among the plan's directories.
    fn describe_directory(&self, index: usize, attributes: Attributes) -> Result<()>;

    /// `fill` writes its contents.
    fn add_file(&self, item: &Item, attributes: &Attributes, fill: impl FnOnce(&File) -> Result<()>) -> Result<()>;

    fn add_symlink(&self, item: &Item, target: &[u8], attributes: &Attributes) -> Result<()>;

    fn add_fifo(&self, item: &Item, attributes: &Attributes) -> Result<()>;
}
