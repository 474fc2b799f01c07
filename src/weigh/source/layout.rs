//! A saved image in a directory.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::Contents;
use super::saved::Members;
use crate::weigh::confined::Confined;
use crate::weigh::limits;

pub(super) struct Layout(Confined);

/// Whether this directory holds a saved image: an OCI layout, skopeo's format or an unpacked `docker save`.
pub(in crate::weigh) fn is_layout(directory: &Path) -> bool {
    let has = |name| directory.join(name).symlink_metadata().is_ok_and(|it| it.is_file());
    has("oci-layout") || (has("manifest.json") && (has("version") || has("repositories")))
}

impl Layout {
    pub(super) fn open(directory: &Path) -> Result<Self> {
        Confined::open(directory).map(Self).with_context(|| format!("cannot open {}", directory.display()))
    }

    fn file(&self, path: &str) -> Result<Option<File>> {
        match self.0.open_through_links(path.as_bytes()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            file => file.map(Some).with_context(|| format!("cannot open {path:.200}")),
        }
    }
}

impl Members for Layout {
    fn size(&self, path: &str) -> Result<Option<u64>> {
        self.file(path)?.map(|file| Ok(file.metadata()?.len())).transpose()
    }

    fn document(&self, path: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.file(path)?.map(|file| limits::DOCUMENT.read_all(file)).transpose()?)
    }

    fn contents(&self, path: &str) -> Result<Option<Contents<'_>>> {
        Ok(self.file(path)?.map(|file| Contents::Stream(Box::new(file))))
    }

    fn edition(&self, path: &str) -> Option<String> {
        edition(&self.file(path).ok()??)
    }
}

/// Changes with every write to the file.
pub(super) fn edition(file: &File) -> Option<String> {
    let it = file.metadata().ok()?;
    Some(format!("{} {} {} {}.{}", it.dev(), it.ino(), it.len(), it.ctime(), it.ctime_nsec()))
}
