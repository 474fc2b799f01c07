//! Making directories in a jail's root, which may be a clone of somebody else's.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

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
