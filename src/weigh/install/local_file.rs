//! Small files of the host's or the user's: settings, keys and certificates.

use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::limits;

/// Refuses anything but a regular file, since a FIFO could hold up the run for ever.
pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
        ensure!(file.metadata()?.is_file(), "it is not a regular file");
        Ok(limits::LOCAL_FILE.read_all(file)?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// What `directory` holds but for hidden files, in order. A directory that does not exist is empty.
pub(super) fn list(directory: &Path) -> Result<Vec<PathBuf>> {
    let cannot_read = || format!("cannot read {}", directory.display());
    let entries = match fs::read_dir(directory) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.with_context(cannot_read)?,
    };
    let mut paths = Vec::new();
    for entry in entries {
        let entry = entry.with_context(cannot_read)?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

/// `path` itself, or the files in it if it is a directory.
pub(super) fn itself_or_within(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    Ok(list(path)?.into_iter().filter(|path| !path.is_dir()).collect())
}
