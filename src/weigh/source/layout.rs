//! A saved image in a directory.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::saved::Members;
use super::store::{Contents, NotTheBlob};
use crate::weigh::confined::{self, Confined};
use crate::weigh::digest::Digest;
use crate::weigh::limits;

pub(super) struct Layout {
    directory: PathBuf,
    confined: Confined,
}

enum Opened {
    Inside(File),
    /// A blob that a symlink leads to, as in the layouts that Bazel writes. A stranger's link may lead to any file of
    /// the host, so nothing is told of it until it has matched its digest.
    Outside(io::Take<File>, Digest),
}

/// Whether this directory holds a saved image: an OCI layout, skopeo's format or an unpacked `docker save`.
pub(in crate::weigh) fn is_layout(directory: &Path) -> bool {
    let has = |name| directory.join(name).symlink_metadata().is_ok_and(|it| it.is_file());
    has("oci-layout") || (has("manifest.json") && (has("version") || has("repositories")))
}

impl Layout {
    pub(super) fn open(directory: &Path) -> Result<Self> {
        let confined = Confined::open(directory).with_context(|| format!("cannot open {}", directory.display()))?;
        Ok(Self { directory: directory.to_owned(), confined })
    }

    fn file(&self, path: &str) -> Result<Option<Opened>> {
        let error = match self.confined.open_through_links(path.as_bytes()) {
            Ok(file) => return Ok(Some(Opened::Inside(file))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => error,
        };
        let opened = match Digest::from_blob_path(path) {
            Some(digest) if self.is_linked(&digest) => self.open_outside(digest),
            _ => Err(error.into()),
        };
        opened.map(Some).with_context(|| format!("cannot open {path:.200}"))
    }

    /// Whether the blob, or a directory on the way to it, is a symlink.
    fn is_linked(&self, digest: &Digest) -> bool {
        let blob = digest.blob_path();
        let mut steps = Path::new(&blob).ancestors().filter(|step| !step.as_os_str().is_empty());
        steps.any(|step| self.directory.join(step).is_symlink())
    }

    fn open_outside(&self, digest: Digest) -> Result<Opened> {
        let file = confined::open_anywhere(&self.directory.join(digest.blob_path())).map_err(|_| NotTheBlob)?;
        // The kernel's files claim no size, so this reads none of them.
        let size = file.metadata()?.len();
        Ok(Opened::Outside(file.take(size), digest))
    }
}

impl Members for Layout {
    fn has(&self, path: &str) -> bool {
        !matches!(self.file(path), Ok(None))
    }

    fn size(&self, path: &str) -> Result<Option<u64>> {
        match self.file(path)? {
            Some(Opened::Inside(file)) => Ok(Some(file.metadata()?.len())),
            Some(Opened::Outside(..)) => {
                bail!("{path:.200} leads outside the directory, and no manifest states its size")
            }
            None => Ok(None),
        }
    }

    fn document(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match self.file(path)? {
            Some(Opened::Inside(file)) => Ok(Some(limits::DOCUMENT.read_all(file)?)),
            Some(Opened::Outside(file, digest)) => {
                let bytes = limits::DOCUMENT.read_all(file).map_err(|_| NotTheBlob)?;
                ensure!(digest.check_bytes(&bytes).is_ok(), NotTheBlob);
                Ok(Some(bytes))
            }
            None => Ok(None),
        }
    }

    fn contents(&self, path: &str) -> Result<Option<Contents<'_>>> {
        Ok(match self.file(path)? {
            Some(Opened::Inside(file)) => Some(Contents::Stream(Box::new(file))),
            Some(Opened::Outside(file, _)) => Some(Contents::Outside(Box::new(file))),
            None => None,
        })
    }

    fn cache_validator(&self, path: &str) -> Option<String> {
        match self.file(path).ok()?? {
            Opened::Inside(file) => cache_validator(&file),
            Opened::Outside(file, _) => cache_validator(file.get_ref()),
        }
    }
}

/// Changes with every write to the file.
pub(super) fn cache_validator(file: &File) -> Option<String> {
    let metadata = file.metadata().ok()?;
    Some(format!(
        "{} {} {} {}.{}",
        metadata.dev(),
        metadata.ino(),
        metadata.len(),
        metadata.ctime(),
        metadata.ctime_nsec()
    ))
}
