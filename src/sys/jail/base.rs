//! The host's base system, shared with a jail or copied for it.

use std::collections::HashMap;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::{DirEntry, WalkDir};

use crate::Watch;
use crate::sys::wait::GaveUp;

/// Its programs and libraries, relative to the root.
pub(super) const PROGRAMS: [&str; 8] =
    ["bin", "lib", "libexec", "sbin", "usr/bin", "usr/lib", "usr/libexec", "usr/sbin"];
/// Too many small files to copy.
pub(super) const DATA: [&str; 2] = ["usr/share", "usr/libdata"];

/// Copies the host's files to the same paths under `root`, where their parents exist. Hard links stay links.
/// File flags and set-id bits are dropped, and so is what only a linker or a debugger reads.
pub(super) fn copy(paths: &[&str], root: &Path, watch: &dyn Watch) -> Result<()> {
    let mut copies = HashMap::new();
    for path in paths {
        let source = Path::new("/").join(path);
        if !source.exists() {
            continue;
        }
        for entry in WalkDir::new(source).same_file_system(true).into_iter().filter_entry(is_needed_to_run) {
            if watch.stop_requested() {
                return Err(GaveUp::Interrupted.into());
            }
            let entry = entry?;
            let target = root.join(entry.path().strip_prefix("/")?);
            let copied = copy_one(&entry, &target, &mut copies);
            copied.with_context(|| format!("cannot copy {}", entry.path().display()))?;
        }
    }
    Ok(())
}

fn is_needed_to_run(entry: &DirEntry) -> bool {
    let is_static_library = entry.path().extension().is_some_and(|ending| ending == "a");
    !is_static_library && entry.path() != Path::new("/usr/lib/debug")
}

/// `copies` holds the first copy of each file, by its device and inode.
fn copy_one(entry: &DirEntry, target: &Path, copies: &mut HashMap<(u64, u64), PathBuf>) -> io::Result<()> {
    // A link that was named, not met on the way, stands for what it points to.
    let meta = if entry.depth() == 0 { fs::metadata(entry.path()) } else { fs::symlink_metadata(entry.path()) }?;
    if meta.is_symlink() {
        return symlink(fs::read_link(entry.path())?, target);
    }
    if let Some(earlier) = copies.get(&(meta.dev(), meta.ino())) {
        return fs::hard_link(earlier, target);
    }
    if meta.is_dir() {
        fs::create_dir(target)?;
    } else if meta.is_file() {
        let mut source = io::BufReader::with_capacity(1 << 20, File::open(entry.path())?);
        io::copy(&mut source, &mut File::create_new(target)?)?;
        copies.insert((meta.dev(), meta.ino()), target.to_owned());
    } else {
        return Ok(());
    }
    fs::set_permissions(target, Permissions::from_mode(meta.mode() & 0o777))
}
