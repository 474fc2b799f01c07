//! Copies a root in which nothing runs. FreeBSD's `cp -a` would split its hard links, and drop its extended attributes.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, lchown, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, copy_file_range};
use nix::sys::stat::{Mode, UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::mkfifo;
use walkdir::WalkDir;

use super::room::Demand;
use super::wait::GaveUp;
use crate::Watch;

/// A request to stop is heeded after each piece of this size.
const PIECE: usize = 8 << 20;

/// Makes the empty directory `to` like `from`, but for devices and sockets. `remedy` is for a lack of room.
pub(super) fn copy(from: &Path, to: &Path, remedy: &str, watch: &dyn Watch) -> Result<()> {
    demand(from, watch)?.check_or_advise(to, remedy)?;
    let mut directories = vec![(from.to_owned(), to.to_owned(), from.metadata()?)];
    let mut first_copies: HashMap<_, PathBuf> = HashMap::new();
    for entry in WalkDir::new(from).min_depth(1) {
        ensure!(!watch.stop_requested(), GaveUp::Interrupted);
        let source = entry?.into_path();
        let inside = source.strip_prefix(from)?;
        let failure = || format!("cannot copy /{:.200}", inside.to_string_lossy());
        let (target, found) = (to.join(inside), source.symlink_metadata()?);
        if found.is_dir() {
            fs::create_dir(&target).with_context(failure)?;
            directories.push((source, target, found));
        } else if let Some(first) = first_copies.get(&identity(&found)) {
            fs::hard_link(first, &target).with_context(failure)?;
        } else if copy_leaf(&source, &target, &found, watch).with_context(failure)? && found.nlink() > 1 {
            first_copies.insert(identity(&found), target);
        }
    }
    // Last, since what is made in a directory changes its time.
    directories.iter().rev().try_for_each(|(source, target, found)| describe(source, target, found))
}

fn demand(top: &Path, watch: &dyn Watch) -> Result<Demand> {
    let mut demand = Demand::default();
    let mut counted = HashSet::new();
    for entry in WalkDir::new(top) {
        ensure!(!watch.stop_requested(), GaveUp::Interrupted);
        let found = entry?.path().symlink_metadata()?;
        if found.is_dir() {
            demand.add_directory();
        } else if found.nlink() == 1 || counted.insert(identity(&found)) {
            demand.add_file(found.len());
        }
    }
    Ok(demand)
}

fn identity(found: &Metadata) -> (u64, u64) {
    (found.dev(), found.ino())
}

/// Says whether it is of a kind that is copied.
fn copy_leaf(source: &Path, target: &Path, found: &Metadata, watch: &dyn Watch) -> Result<bool> {
    if found.is_file() {
        copy_contents(&File::open(source)?, &File::create_new(target)?, watch)?;
    } else if found.is_symlink() {
        symlink(fs::read_link(source)?, target)?;
    } else if found.file_type().is_fifo() {
        mkfifo(target, Mode::S_IRUSR)?;
    } else {
        return Ok(false);
    }
    describe(source, target, found)?;
    Ok(true)
}

fn copy_contents(from: &File, to: &File, watch: &dyn Watch) -> Result<()> {
    loop {
        ensure!(!watch.stop_requested(), GaveUp::Interrupted);
        match copy_file_range(from, None, to, None, PIECE) {
            Ok(0) => return Ok(()),
            Ok(_) | Err(Errno::EINTR) => {}
            Err(errno) => return Err(io::Error::from(errno).into()),
        }
    }
}

/// The owner comes first, because a new one clears the setuid bit.
fn describe(source: &Path, target: &Path, found: &Metadata) -> Result<()> {
    lchown(target, Some(found.uid()), Some(found.gid()))?;
    if found.is_file() || found.is_dir() {
        copy_xattrs(source, target)?;
    }
    if !found.is_symlink() {
        fs::set_permissions(target, found.permissions())?;
    }
    let (accessed, modified) =
        (TimeSpec::new(found.atime(), found.atime_nsec()), TimeSpec::new(found.mtime(), found.mtime_nsec()));
    Ok(utimensat(AT_FDCWD, target, &accessed, &modified, UtimensatFlags::NoFollowSymlink)?)
}

/// Those of users, which are all that a jail sees. Either file system may have none.
fn copy_xattrs(source: &Path, target: &Path) -> io::Result<()> {
    let copy_all = || {
        for name in xattr::list(source)?.filter(|name| name.as_encoded_bytes().starts_with(b"user.")) {
            xattr::set(target, &name, &xattr::get(source, &name)?.unwrap_or_default())?;
        }
        io::Result::Ok(())
    };
    match copy_all() {
        Err(error) if error.raw_os_error() == Some(libc::EOPNOTSUPP) => Ok(()),
        outcome => outcome,
    }
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::sys::room::LARGER_TMPDIR;

    #[test]
    fn a_copy_has_the_same_links_modes_and_times() {
        let [from, to] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let (from, to) = (from.path(), to.path());
        fs::create_dir(from.join("dir")).unwrap();
        fs::write(from.join("dir/file"), "text").unwrap();
        fs::hard_link(from.join("dir/file"), from.join("twin")).unwrap();
        symlink("/nowhere", from.join("link")).unwrap();
        mkfifo(&from.join("fifo"), Mode::S_IRWXU).unwrap();
        for (name, mode) in [("", 0o751), ("dir", 0o1777), ("twin", 0o4750)] {
            fs::set_permissions(from.join(name), Permissions::from_mode(mode)).unwrap();
        }
        // Not every file system has them.
        let _ = xattr::set(from.join("twin"), "user.note", b"note");
        assert_eq!(demand(from, &()).unwrap().files, 5);

        copy(from, to, LARGER_TMPDIR, &()).unwrap();
        for name in ["", "dir", "dir/file", "twin", "link", "fifo"] {
            let [original, copied] = [from, to].map(|top| top.join(name)).map(|path| {
                let (it, note) = (path.symlink_metadata().unwrap(), xattr::get(&path, "user.note").ok());
                (it.mode(), it.uid(), it.gid(), it.nlink(), it.modified().unwrap(), path.read_link().ok(), note)
            });
            assert_eq!(original, copied, "{name}");
        }
        fs::write(to.join("twin"), "other").unwrap();
        assert_eq!([from, to].map(|top| fs::read_to_string(top.join("dir/file")).unwrap()), ["text", "other"]);
    }

    #[test]
    fn nothing_is_copied_where_there_is_no_room_for_all() {
        let [from, to] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let space = nix::sys::statvfs::statvfs(to.path()).unwrap();
        // Holes, which take no room here.
        for name in ["a", "b", "c"] {
            File::create(from.path().join(name)).unwrap().set_len(space.blocks() * space.fragment_size() / 2).unwrap();
        }
        let error = copy(from.path(), to.path(), LARGER_TMPDIR, &()).unwrap_err();
        assert_eq!(error.downcast::<io::Error>().unwrap().kind(), io::ErrorKind::StorageFull);
        assert_eq!(fs::read_dir(to.path()).unwrap().count(), 0);
    }
}
