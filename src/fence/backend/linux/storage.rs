//! Scratch space on the same storage as some other directory, so that both sides of a pair write to the same kind.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::sys::statfs::{TMPFS_MAGIC, statfs};

use crate::fence::backend::context::Context;

/// It is on disk where /tmp is in memory.
const LASTING_TMP: &str = "/var/tmp";

/// A directory for the workers' own directories, on the storage that holds `dir`.
/// It is TMPDIR's if that will do. Otherwise it is made outside `dir`, whose contents must not change.
pub fn work_root_beside(context: &Context, dir: &Path) -> Option<PathBuf> {
    if is_same_storage(context.run_dir.path(), dir) {
        return Some(context.work_root());
    }
    // The outermost first, since fewer users can change it.
    let mut parents: Vec<_> = dir.ancestors().collect();
    parents.push(Path::new(LASTING_TMP));
    parents.reverse();
    parents.retain(|parent| !parent.starts_with(dir) && is_same_storage(parent, dir));
    parents.into_iter().find_map(|parent| context.run_dir.annex(parent).ok())
}

fn is_same_storage(one: &Path, other: &Path) -> bool {
    let device = |path| fs::metadata(path).map(|meta| meta.dev()).ok();
    let is_in_memory = |path: &Path| statfs(path).is_ok_and(|found| found.filesystem_type() == TMPFS_MAGIC);
    let is_one_device = device(one).is_some() && device(one) == device(other);
    is_one_device || (is_in_memory(one) && is_in_memory(other))
}
