//! Removes a tree of any depth and any modes. It holds one directory open and names things from there, so its time
//! is linear and it meets no limit on paths or open files.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::dir::{Dir, Type};
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag};
use nix::sys::stat::{FchmodatFlags, FileStat, Mode, SFlag, fchmodat, fstat, fstatat};
use nix::unistd::{UnlinkatFlags, geteuid, unlinkat};

const READING: OFlag = OFlag::O_DIRECTORY.union(OFlag::O_CLOEXEC);

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    /// Looks for mounts, and removes nothing.
    Check,
    Remove,
}

/// A directory on the way down.
struct Level {
    name: CString,
    inode: libc::ino_t,
    unvisited: Vec<CString>,
}

pub(super) fn remove(path: &Path) -> Result<()> {
    let name = CString::new(path.file_name().context("it has no name")?.as_bytes())?;
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if !path.symlink_metadata()?.is_dir() {
        return Ok(std::fs::remove_file(path)?);
    }
    walk(parent, &name, Pass::Check)?;
    walk(parent, &name, Pass::Remove)
}

fn walk(parent: &Path, top: &CStr, pass: Pass) -> Result<()> {
    let mut current = Dir::open(parent, READING, Mode::empty())?;
    let start = fstat(&current)?;
    let mut levels = vec![Level { name: CString::default(), inode: start.st_ino, unvisited: vec![top.to_owned()] }];
    loop {
        if let Some(name) = levels.last_mut().and_then(|level| level.unvisited.pop()) {
            let Some(stat) = unless_gone(fstatat(&current, &*name, AtFlags::AT_SYMLINK_NOFOLLOW))? else { continue };
            ensure!(stat.st_dev == start.st_dev, "{} is still mounted", path_of(parent, &levels, &name).display());
            current = enter(&current, &name, &stat)?;
            let unvisited = subdirectories(&mut current, pass)?;
            levels.push(Level { name, inode: stat.st_ino, unvisited });
            continue;
        }
        let (Some(finished), Some(above)) = (levels.pop(), levels.last()) else { return Ok(()) };
        current = Dir::openat(&current, c"..", READING, Mode::empty())?;
        let reached = fstat(&current)?;
        ensure!(
            (reached.st_dev, reached.st_ino) == (start.st_dev, above.inode),
            "a directory in it was moved meanwhile"
        );
        if pass == Pass::Remove {
            unless_gone(unlinkat(&current, &*finished.name, UnlinkatFlags::RemoveDir))?;
        }
    }
}

fn enter(parent: &Dir, name: &CStr, stat: &FileStat) -> io::Result<Dir> {
    // Even its owner cannot empty a read-only directory, or list the one of mode 0 that overlayfs leaves.
    let is_closed = !Mode::from_bits_truncate(stat.st_mode).contains(Mode::S_IRWXU);
    if is_closed && is_directory(stat) && !geteuid().is_root() {
        fchmodat(parent, name, Mode::S_IRWXU, FchmodatFlags::FollowSymlink)?;
    }
    Ok(Dir::openat(parent, name, READING | OFlag::O_NOFOLLOW, Mode::empty())?)
}

/// The pass that removes also unlinks everything else in the directory.
fn subdirectories(directory: &mut Dir, pass: Pass) -> io::Result<Vec<CString>> {
    let mut entries = Vec::new();
    for entry in directory.iter() {
        let entry = entry?;
        if ![c".", c".."].contains(&entry.file_name()) {
            entries.push((entry.file_name().to_owned(), entry.file_type()));
        }
    }
    let mut found = Vec::new();
    for (name, kind) in entries {
        let is_subdirectory = match kind {
            Some(kind) => kind == Type::Directory,
            None => unless_gone(fstatat(directory.as_fd(), &*name, AtFlags::AT_SYMLINK_NOFOLLOW))?
                .is_some_and(|stat| is_directory(&stat)),
        };
        if is_subdirectory {
            found.push(name);
        } else if pass == Pass::Remove {
            unless_gone(unlinkat(directory.as_fd(), &*name, UnlinkatFlags::NoRemoveDir))?;
        }
    }
    Ok(found)
}

fn is_directory(stat: &FileStat) -> bool {
    SFlag::from_bits_truncate(stat.st_mode) & SFlag::S_IFMT == SFlag::S_IFDIR
}

fn unless_gone<T>(outcome: nix::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(Errno::ENOENT) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

fn path_of(parent: &Path, levels: &[Level], last: &CStr) -> PathBuf {
    let names = levels.iter().map(|level| &*level.name).chain([last]);
    names.fold(parent.to_owned(), |path, name| path.join(std::ffi::OsStr::from_bytes(name.to_bytes())))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use nix::sys::stat::{fchmod, mkdirat};

    use super::*;

    #[test]
    fn deep_closed_directories_go_and_what_a_link_leads_to_stays() {
        let scratch = tempfile::tempdir().unwrap();
        let (tree, kept) = (scratch.path().join("tree"), scratch.path().join("kept"));
        std::fs::create_dir_all(kept.join("inside")).unwrap();
        std::fs::create_dir(&tree).unwrap();
        symlink(&kept, tree.join("link")).unwrap();
        let mut current = Dir::open(&tree, READING, Mode::empty()).unwrap();
        for _ in 0..3000 {
            mkdirat(&current, "deeper", Mode::S_IRWXU).unwrap();
            let deeper = Dir::openat(&current, "deeper", READING, Mode::empty()).unwrap();
            fchmod(&current, Mode::empty()).unwrap();
            current = deeper;
        }
        remove(&tree).unwrap();
        assert!(!tree.exists());
        assert!(kept.join("inside").exists());
    }
}
