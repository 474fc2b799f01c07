//! Making directories in a jail's root, which may be a clone of somebody else's.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::sys::trace::walk::{Found, walk};

/// Where `inside` leads for a jail on `root`, as a relative path that passes through no symlink. It need not exist.
pub(super) fn resolve(root: &Path, inside: &Path) -> Result<PathBuf> {
    let relative = |name: &[u8]| PathBuf::from(OsStr::from_bytes(name.strip_prefix(b"/").unwrap_or(name)));
    let look = |name: &[u8]| {
        let path = root.join(relative(name));
        match path.symlink_metadata() {
            Ok(found) if found.is_symlink() => {
                Some(Found::Symlink(path.read_link().ok()?.as_os_str().as_bytes().into()))
            }
            Ok(found) if found.is_dir() => Some(Found::Directory),
            Ok(_) => Some(Found::Other),
            // It will be made.
            Err(error) => (error.kind() == io::ErrorKind::NotFound).then_some(Found::Directory),
        }
    };
    let end = walk(inside.as_os_str().as_bytes(), b"", true, look);
    let end = end.with_context(|| format!("a file or a loop of symlinks is in the way of {}", inside.display()))?;
    Ok(relative(&end))
}

/// Makes `inside` a real directory under `root`, in which nothing may be running. A clone can hold links that lead
/// out of it, so whatever else stands in the way is replaced, never followed.
pub(super) fn make_dir(root: &Path, inside: impl AsRef<Path>) -> Result<PathBuf> {
    let mut path = root.to_owned();
    for name in inside.as_ref() {
        path.push(name);
        make_one(&path).with_context(|| format!("cannot make {}", path.display()))?;
    }
    Ok(path)
}

fn make_one(path: &Path) -> io::Result<()> {
    if let Ok(meta) = path.symlink_metadata() {
        if meta.is_dir() {
            return Ok(());
        }
        fs::remove_file(path)?;
    }
    fs::create_dir(path)?;
    // Whatever the caller's umask is, the jail's other users must get in.
    fs::set_permissions(path, Permissions::from_mode(0o755))
}
