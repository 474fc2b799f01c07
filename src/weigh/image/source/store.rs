//! What a registry, a layout and an archive have in common.

use std::io::Read;

use anyhow::Result;

use super::description::LayerBlob;
use crate::weigh::fs::layer::Scan;
use crate::weigh::io::digest::Digest;

/// A layer as a store hands it over, not yet checked.
pub(crate) enum Contents<'a> {
    Stream(Box<dyn Read + 'a>),
    /// A file of the host that a symlink leads to. Unless it proves to be the layer, only [`NotTheBlob`] is told of it.
    Outside(Box<dyn Read + 'a>),
    /// It went by already, in an archive that can be read only once.
    Scanned(&'a Scan),
}

#[derive(Debug, thiserror::Error)]
#[error("it is a symlink that leads outside the layout, to nothing or to a file that does not match its digest")]
pub(crate) struct NotTheBlob;

/// A place that holds blobs. What is not there is `None`, and what is there is unchecked.
pub(crate) trait Store: Sync {
    fn manifest(&self, digest: &Digest) -> Result<Option<Vec<u8>>>;

    fn config(&self, digest: &Digest) -> Result<Option<Vec<u8>>>;

    fn layer(&self, blob: &LayerBlob) -> Result<Option<Contents<'_>>>;

    /// Whether it holds this blob, if it can tell without asking a server.
    fn holds(&self, digest: &Digest) -> Option<bool>;

    /// What must be unchanged, beside the digest, for an earlier summary to stand for this layer.
    /// `None` if none may.
    fn cache_validator(&self, blob: &LayerBlob) -> Option<String>;

    /// The image's complete name at the registry that is being read.
    fn pulled_from(&self) -> Option<String> {
        None
    }
}
