//! Lists a root directory as the entries that a tree is built of.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "bsd.rs")]
mod os;

use std::collections::hash_map::{self, HashMap};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;

use anyhow::{Result, ensure};
use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{AtFlags, readlinkat};
use nix::sys::stat::{FileStat, SFlag, fstat, fstatat};

use super::layer::{Allowances, Capabilities, Entry, EntryKind, File};
use crate::Watch;
use crate::record::Bytes;
use crate::weigh::io::confined::{Confined, subdirectory};
use crate::weigh::io::{interruptible, limits, path};

#[derive(Default)]
pub(crate) struct Listing {
    pub entries: Vec<Entry>,
    /// The first path of each file that has several, by device and inode.
    first_names: HashMap<(libc::dev_t, libc::ino_t), Box<[u8]>>,
    /// Each path that could not be read, with the reason.
    pub unreadable: Vec<String>,
    /// The mount points that were left out.
    pub kernel_mounts: Vec<String>,
}

/// A directory that is being walked.
struct Level {
    directory: Dir,
    device: libc::dev_t,
    /// The paths in it still to visit, last first.
    paths: Vec<Vec<u8>>,
}

impl Level {
    fn open(directory: OwnedFd, path: &[u8], watch: &dyn Watch) -> io::Result<Self> {
        let device = fstat(&directory)?.st_dev;
        let mut directory = Dir::from_fd(directory)?;
        let mut paths = Vec::new();
        for entry in directory.iter() {
            interruptible::check(watch)?;
            match entry?.file_name().to_bytes() {
                b"." | b".." => {}
                name => paths.push(path::clean(&path::join(path, name))),
            }
            limits::FILES.check(paths.len() as u64)?;
        }
        paths.sort_unstable_by(|a, b| b.cmp(a));
        Ok(Self { directory, device, paths })
    }
}

impl Listing {
    pub(crate) fn of(disk: &Confined, watch: &dyn Watch) -> Result<Self> {
        let top = disk.open_directory(b"")?;
        ensure!(
            !os::is_kernel_view(&top)?,
            "it is one of the kernel's own file systems, whose files have no true size"
        );
        let mut listing = Self::default();
        listing.walk(top, watch)?;
        Ok(listing)
    }

    fn walk(&mut self, root: OwnedFd, watch: &dyn Watch) -> Result<()> {
        let allowances = Allowances::default();
        let mut levels = vec![Level::open(root, b"", watch)?];
        while let Some(level) = levels.last_mut() {
            let Some(path) = level.paths.pop() else {
                levels.pop();
                continue;
            };
            interruptible::check(watch)?;
            limits::PATH.check(path.len() as u64)?;
            allowances.files.draw(1)?;
            allowances.kept.draw(path.len() as u64)?;
            let (kind, deeper) = match self.visit(level, &path, watch) {
                Ok(found) => found,
                // A running system's files come and go.
                Err(error) if error.raw_os_error() == Some(Errno::ENOENT as i32) => continue,
                Err(error) => {
                    self.unreadable.push(format!("/{}: {error}", path::text(&path)));
                    (EntryKind::Unreadable, None)
                }
            };
            self.entries.push(Entry { path: path.into(), kind });
            levels.extend(deeper);
        }
        // A directory whose listing was cut short would otherwise pass for one that cannot be read.
        Ok(interruptible::check(watch)?)
    }

    fn visit(&mut self, level: &Level, path: &[u8], watch: &dyn Watch) -> io::Result<(EntryKind, Option<Level>)> {
        let name = path::split(path).1;
        let stat = fstatat(&level.directory, name, AtFlags::AT_SYMLINK_NOFOLLOW)?;
        Ok(match SFlag::from_bits_truncate(stat.st_mode) & SFlag::S_IFMT {
            SFlag::S_IFDIR => {
                let directory = subdirectory(&level.directory, name)?;
                let mounted = stat.st_dev != level.device;
                if mounted && os::is_kernel_view(&directory)? {
                    self.kernel_mounts.push(format!("/{}", path::text(path)));
                    return Ok((EntryKind::Directory, None));
                }
                (EntryKind::Directory, Some(Level::open(directory, path, watch)?))
            }
            SFlag::S_IFREG => (self.regular_file(level, &stat, path)?, None),
            SFlag::S_IFLNK => (EntryKind::Symlink(readlinkat(&level.directory, name)?.into_vec().into()), None),
            _ => (EntryKind::Special, None),
        })
    }

    fn regular_file(&mut self, level: &Level, stat: &FileStat, path: &[u8]) -> io::Result<EntryKind> {
        let mode = (u64::from(stat.st_mode) & 0o7777) as u32;
        let capabilities = match Capabilities::apply_to(mode) {
            true => os::capabilities(&level.directory, path::split(path).1)?,
            false => Capabilities::default(),
        };
        if stat.st_nlink > 1 {
            match self.first_names.entry((stat.st_dev, stat.st_ino)) {
                hash_map::Entry::Occupied(first) => return Ok(EntryKind::HardLink(first.get().clone())),
                hash_map::Entry::Vacant(slot) => slot.insert(path.into()),
            };
        }
        Ok(EntryKind::File(File::unread(Bytes(stat.st_size as u64), mode, capabilities)))
    }
}
