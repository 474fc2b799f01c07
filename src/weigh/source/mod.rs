//! Where images come from: registries, layouts on disk and saved archives.

mod archive;
mod choice;
mod config;
#[cfg(fuzzing)]
pub mod fuzz;
mod layout;
mod manifest;
mod registry;
mod saved;

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::digest::Digest;
use super::layer::{Covers, Scan};
use super::needed::ProcessConfig;
use super::{Platform, Run};
use crate::record::Gap;
pub(super) use layout::is_layout;
pub(super) use registry::Reference;

#[derive(Debug, PartialEq)]
pub(super) enum Location {
    Registry(Reference),
    /// A layout, an archive or `-` for standard input, and which of its images is meant.
    Saved {
        path: PathBuf,
        image: Option<String>,
    },
}

/// One runnable image.
pub(super) struct Image {
    /// Its manifest's.
    pub digest: Option<Digest>,
    pub platform: Option<Platform>,
    pub layers: Vec<LayerBlob>,
    pub process: ProcessConfig,
    pub gaps: Vec<Gap>,
}

pub(super) struct LayerBlob {
    pub digest: Digest,
    pub covers: Covers,
    pub size: u64,
    /// Its path, in an archive that does not file blobs by digest.
    pub member: Option<String>,
    /// The manifest says that it may be kept elsewhere.
    pub foreign: bool,
    /// Its media type or file name says that it is not compressed.
    pub labelled_plain: bool,
    /// Its media type, if that does not say that it is a tar archive.
    pub unknown_type: Option<String>,
    pub instruction: Option<String>,
}

impl LayerBlob {
    /// Layers that agree in this need reading only once.
    pub(super) fn identity(&self) -> (&Digest, u64, Option<&str>) {
        (&self.digest, self.size, self.member.as_deref())
    }
}

/// A layer as a store hands it over, not yet checked.
pub(super) enum Contents<'a> {
    Stream(Box<dyn Read + 'a>),
    /// A file of the host that a symlink leads to. Unless it proves to be the layer, only [`NotTheBlob`] is told of it.
    Outside(Box<dyn Read + 'a>),
    /// It went by already, in an archive that can be read only once.
    Scanned(&'a Scan),
}

#[derive(Debug, thiserror::Error)]
#[error("it is a symlink that leads outside the layout, to nothing or to a file that does not match its digest")]
pub(super) struct NotTheBlob;

/// A place that holds blobs. What is not there is `None`, and what is there is unchecked.
pub(super) trait Store: Sync {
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

/// Finds the image that `location` and the run's platform pick.
pub(super) fn open<'a>(location: &Location, run: &'a Run) -> Result<(Box<dyn Store + 'a>, Image)> {
    match location {
        Location::Registry(reference) => {
            let found = registry::find(reference, &run.http, run.options.cache)?;
            let mut image = choice::Chooser::new(&found.repository, run).image(found.document, found.digest)?;
            image.gaps.extend(found.notes);
            Ok((Box::new(found.repository), image))
        }
        Location::Saved { path, image } if path.is_dir() => {
            saved::open(layout::Layout::open(path)?, image.as_deref(), run)
        }
        Location::Saved { path, image } => saved::open(archive::Archive::open(path, run)?, image.as_deref(), run),
    }
}

/// Whether a name without a prefix means this path, which exists, rather than an image in a registry.
pub(super) fn may_hold_image(path: &Path) -> bool {
    if path.is_dir() { is_layout(path) } else { path.extension().is_some() || archive::is_archive(path) }
}
