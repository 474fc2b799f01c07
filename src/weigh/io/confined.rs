//! Opens things beneath a directory and nowhere else, even while a stranger rearranges it.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::fcntl::{OFlag, open, openat, readlinkat};
use nix::sys::stat::Mode;

use super::{limits, path};

/// Not blocking, so that a FIFO in a file's place cannot hold up the run.
const READING: OFlag = OFlag::O_RDONLY.union(OFlag::O_CLOEXEC).union(OFlag::O_NONBLOCK).union(OFlag::O_NOCTTY);

pub(crate) struct Confined {
    root: OwnedFd,
}

impl Confined {
    pub(crate) fn open(root: &Path) -> io::Result<Self> {
        Ok(Self { root: open(root, READING | OFlag::O_DIRECTORY, Mode::empty())? })
    }

    /// The directory at `path`, which may pass through no symlink and no `..`.
    pub(crate) fn open_directory(&self, path: &[u8]) -> io::Result<OwnedFd> {
        let mut directory = subdirectory(&self.root, b".")?;
        for name in path::clean(path).split(|&byte| byte == b'/').filter(|name| !name.is_empty()) {
            directory = subdirectory(&directory, name)?;
        }
        Ok(directory)
    }

    /// The regular file at `path`, which may neither be nor pass through a symlink.
    pub(crate) fn open_file(&self, path: &[u8]) -> io::Result<File> {
        let (directory, name) = path::split(path);
        regular(file_in(self.open_directory(directory)?, name)?)
    }

    /// [`Self::open_file`], but the file may be a symlink to another beneath the root.
    pub(crate) fn open_through_links(&self, path: &[u8]) -> io::Result<File> {
        let mut path = path::clean(path);
        for _ in 0..=limits::LINK_DEPTH.max {
            let (directory, name) = path::split(&path);
            let Ok(target) = readlinkat(self.open_directory(directory)?, name) else { return self.open_file(&path) };
            let target = target.as_bytes();
            let ascents = target.split(|&byte| byte == b'/').filter(|name| name == b"..").count();
            if target.starts_with(b"/") || ascents > memchr::memchr_iter(b'/', &path).count() {
                return Err(io::Error::other("it is a symlink that leads outside the directory"));
            }
            path = path::clean(&path::join(directory, target));
        }
        Err(io::Error::other(limits::LINK_DEPTH))
    }
}

pub(crate) fn subdirectory(parent: impl AsFd, name: &[u8]) -> io::Result<OwnedFd> {
    Ok(openat(parent, name, READING | OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW, Mode::empty())?)
}

pub(crate) fn file_in(directory: impl AsFd, name: &[u8]) -> io::Result<File> {
    Ok(openat(directory, name, READING | OFlag::O_NOFOLLOW, Mode::empty())?.into())
}

/// The regular file at `path` on the host, wherever its symlinks lead.
pub(crate) fn open_anywhere(path: &Path) -> io::Result<File> {
    // Merely opening a device can act on it, so this looks first.
    if !path.metadata()?.is_file() {
        return Err(not_regular());
    }
    regular(open(path, READING, Mode::empty())?.into())
}

fn regular(file: File) -> io::Result<File> {
    if file.metadata()?.is_file() { Ok(file) } else { Err(not_regular()) }
}

fn not_regular() -> io::Error {
    io::Error::other("not a regular file")
}
