//! Where images come from: registries, layouts on disk and saved archives.

mod archive;
mod choice;
mod config;
mod description;
mod descriptor;
mod engine;
#[cfg(feature = "fuzzing")]
pub mod fuzz;
mod history;
mod layout;
mod lineage;
mod manifest;
mod registry;
mod request;
mod saved;
mod spooled;
mod store;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub(crate) use description::{Image, LayerBlob};
pub(crate) use engine::{Engine, StoredImage};
pub(crate) use layout::is_layout;
pub(crate) use lineage::Lineage;
pub(crate) use registry::{Reference, settings_files};
pub(crate) use request::Request;
pub(crate) use store::{Contents, NotTheBlob, Store};

#[derive(Debug, PartialEq)]
pub(crate) enum Location {
    Registry(Reference),
    Stored(StoredImage),
    /// A layout, an archive or `-` for standard input, and which of its images is meant.
    Saved {
        path: PathBuf,
        image: Option<String>,
    },
}

/// Finds the image that `location` and the request's platform pick.
pub(crate) fn open<'a>(location: &Location, request: &Request<'a>) -> Result<(Box<dyn Store + 'a>, Image)> {
    match location {
        Location::Registry(reference) => {
            let found = registry::find(reference, request.http, request.use_cache)?;
            let mut image = choice::Chooser::new(&found.repository, request).image(found.document, found.digest)?;
            image.gaps.extend(found.notes);
            match request.scratch {
                Some(scratch) => {
                    Ok((Box::new(spooled::Spooled::new(found.repository, &image.layers, scratch)?), image))
                }
                None => Ok((Box::new(found.repository), image)),
            }
        }
        Location::Stored(image) => saved::open(image.read(request)?, None, request),
        Location::Saved { path, image } if path.is_dir() => {
            saved::open(layout::Layout::open(path)?, image.as_deref(), request)
        }
        Location::Saved { path, image } => {
            saved::open(archive::Archive::open(path, request)?, image.as_deref(), request)
        }
    }
}

/// Whether a name without a prefix means this path, which exists, rather than an image in a registry.
pub(crate) fn may_hold_image(path: &Path) -> bool {
    if path.is_dir() { is_layout(path) } else { path.extension().is_some() || archive::is_archive(path) }
}
