//! The host's base system, shared with a jail or copied for it.

use std::collections::HashMap;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::{DirEntry, WalkDir};

use crate::Watch;

/// Its programs and libraries, relative to the root.
pub(super) const PROGRAMS: [&str; 8] =
    ["bin", "lib", "libexec", "sbin", "usr/bin", "usr/lib", "usr/libexec", "usr/sbin"];
/// Too many small files to copy.
pub(super) const DATA: [&str; 2] = ["usr/share", "usr/libdata"];

/// Copies the host's files to the same paths under `root`, where their parents exist. Hard links stay links.
/// File flags and set-id bits are dropped, and so is what only a linker or a debugger reads.
pub(super) fn copy(paths: &[&str], root: &Path, watch: &dyn Watch) -> Result<()> {
    let wanted = |entry: &DirEntry| {
        entry.path() != Path::new("/usr/lib/debug") && entry.path().extension().is_none_or(|ending| ending != "a")
    };
    let mut copies = HashMap::new();
    let sources = paths.iter().map(|path| Path::new("/").join(path)).filter(|source| source.exists());
    for entry in sources.flat_map(|source| WalkDir::new(source).same_file_system(true).into_iter().filter_entry(wanted))
    {
        ensure!(!watch.stop_requested(), "the run was interrupted");
        let entry = entry?;
        let target = root.join(entry.path().strip_prefix("/")?);
        copy_one(&entry, &target, &mut copies).with_context(|| format!("cannot copy {}", entry.path().display()))?;
    }
    Ok(())
}

fn copy_one(entry: &DirEntry, target: &Path, copies: &mut HashMap<(u64, u64), PathBuf>) -> io::Result<()> {
    // A link that was named, not met on the way, stands for what it points to.
    let meta = if entry.depth() == 0 { fs::metadata(entry.path()) } else { fs::symlink_metadata(entry.path()) }?;
    if meta.is_symlink() {
        return symlink(fs::read_link(entry.path())?, target);
    } else if let Some(earlier) = copies.get(&(meta.dev(), meta.ino())) {
        return fs::hard_link(earlier, target);
    } else if meta.is_dir() {
        fs::create_dir(target)?;
    } else if meta.is_file() {
        io::copy(
            &mut io::BufReader::with_capacity(1 << 20, File::open(entry.path())?),
            &mut File::create_new(target)?,
        )?;
        copies.insert((meta.dev(), meta.ino()), target.to_owned());
    } else {
        return Ok(());
    }
    fs::set_permissions(target, Permissions::from_mode(meta.mode() & 0o777))
}
