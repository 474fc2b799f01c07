//! Weighs a root directory, such as a jail's.

use std::collections::hash_map::{self, HashMap};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{AtFlags, readlinkat};
use nix::sys::stat::{FileStat, SFlag, fstat, fstatat};
use nix::sys::statvfs::fstatvfs;

use super::confined::{Confined, subdirectory};
use super::layer::{Allowances, Entry, File, Kind};
use super::needed::Launch;
use super::tree::Tree;
use super::{Run, census, limits, path, source};
use crate::record::{Bytes, Gap, Parcel};

/// What is mounted on these is the kernel's, whatever size it claims.
const KERNEL_MOUNTS: [&[u8]; 3] = [b"dev", b"proc", b"sys"];

pub(super) fn weigh(root: &Path, run: &Run, parcel: &mut Parcel) -> Result<()> {
    let disk = Confined::open(root).with_context(|| format!("cannot open the directory {}", root.display()))?;
    parcel
        .gaps
        .extend(["download_bytes", "unpack_ms"].map(|field| Gap::absent(field, "a directory is not downloaded")));
    parcel.gaps.extend(["digest", "platform"].map(|field| Gap::absent(field, "a directory has no manifest")));
    if source::is_layout(root) {
        let reason = format!("these are the files of a saved image; oci:{} weighs the image itself", root.display());
        parcel.gaps.push(Gap::note("installed_bytes", reason));
    }
    if run.options.wire_only {
        census::omit(parcel, "--wire-only reads manifests alone, and a directory has none");
        return Ok(());
    }
    let mut listing = Listing::default();
    listing.walk(disk.open_directory(b"")?, run)?;
    let tree = Tree::of_directory(&listing.entries, &disk)?;
    census::take(&tree, &Launch::default(), &run.options.keep, parcel)?;

    if let Some(first) = listing.unreadable.first() {
        let reason = format!("cannot read {first} ({} unreadable in all)", listing.unreadable.len());
        (parcel.installed_bytes, parcel.unowned, parcel.privileged) = (None, None, None);
        parcel.packages.iter_mut().flat_map(|all| &mut all.items).for_each(|package| package.installed_bytes = None);
        parcel.gaps.extend(["installed_bytes", "unowned", "privileged"].map(|field| Gap::failed(field, &reason)));
    }
    if !listing.kernel_mounts.is_empty() {
        let reason = format!("leaves out the kernel's file systems on {}", listing.kernel_mounts.join(", "));
        parcel.gaps.push(Gap::note("installed_bytes", reason));
    }
    Ok(())
}

#[derive(Default)]
struct Listing {
    entries: Vec<Entry>,
    /// The first path of each file that has several, by device and inode.
    first_names: HashMap<(libc::dev_t, libc::ino_t), Box<[u8]>>,
    unreadable: Vec<String>,
    kernel_mounts: Vec<String>,
}

/// A directory that is being walked.
struct Level {
    directory: Dir,
    device: libc::dev_t,
    /// The paths in it still to visit, last first.
    paths: Vec<Vec<u8>>,
}

impl Level {
    fn open(directory: OwnedFd, path: &[u8]) -> io::Result<Self> {
        let device = fstat(&directory)?.st_dev;
        let mut directory = Dir::from_fd(directory)?;
        let mut paths = Vec::new();
        for entry in directory.iter() {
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
    fn walk(&mut self, root: OwnedFd, run: &Run) -> Result<()> {
        let allowances = Allowances::default();
        let mut levels = vec![Level::open(root, b"")?];
        while let Some(level) = levels.last_mut() {
            let Some(path) = level.paths.pop() else {
                levels.pop();
                continue;
            };
            ensure!(!run.watch.stop_requested(), "interrupted");
            limits::PATH.check(path.len() as u64)?;
            allowances.files.draw(1)?;
            allowances.kept.draw(path.len() as u64)?;
            let (kind, deeper) = match self.visit(level, &path) {
                Ok(found) => found,
                // A running system's files come and go.
                Err(error) if error.raw_os_error() == Some(Errno::ENOENT as i32) => continue,
                Err(error) => {
                    self.unreadable.push(format!("/{}: {error}", path::text(&path)));
                    (Kind::Unreadable, None)
                }
            };
            self.entries.push(Entry { path: path.into(), kind });
            levels.extend(deeper);
        }
        Ok(())
    }

    fn visit(&mut self, level: &Level, path: &[u8]) -> io::Result<(Kind, Option<Level>)> {
        let name = path::split(path).1;
        let stat = fstatat(&level.directory, name, AtFlags::AT_SYMLINK_NOFOLLOW)?;
        Ok(match SFlag::from_bits_truncate(stat.st_mode) & SFlag::S_IFMT {
            SFlag::S_IFDIR => {
                let directory = subdirectory(&level.directory, name)?;
                let mounted = stat.st_dev != level.device;
                if mounted && (KERNEL_MOUNTS.contains(&path) || fstatvfs(&directory)?.blocks() == 0) {
                    self.kernel_mounts.push(format!("/{}", path::text(path)));
                    return Ok((Kind::Directory, None));
                }
                (Kind::Directory, Some(Level::open(directory, path)?))
            }
            SFlag::S_IFREG => (self.regular_file(&stat, path), None),
            SFlag::S_IFLNK => (Kind::Symlink(readlinkat(&level.directory, name)?.into_vec().into()), None),
            _ => (Kind::Special, None),
        })
    }

    fn regular_file(&mut self, stat: &FileStat, path: &[u8]) -> Kind {
        if stat.st_nlink > 1 {
            match self.first_names.entry((stat.st_dev, stat.st_ino)) {
                hash_map::Entry::Occupied(first) => return Kind::HardLink(first.get().clone()),
                hash_map::Entry::Vacant(slot) => slot.insert(path.into()),
            };
        }
        Kind::File(File {
            size: Bytes(stat.st_size as u64),
            mode: (u64::from(stat.st_mode) & 0o7777) as u32,
            kept: None,
        })
    }
}
