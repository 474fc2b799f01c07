//! Copies a `dir:` root, so that a service never changes the user's own files.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};

use anyhow::{Context, Result};
use nix::fcntl::AtFlags;
use nix::sys::stat::{FileStat, SFlag, fstat, fstatat};
use nix::sys::time::TimeSpec;
use nix::unistd::{getegid, geteuid};
use xattr::FileExt;

use super::plan::{Item, Shape};
use super::root::is_unsupported;
use super::sink::Sink;
use super::xattrs::{self, Treatment};
use crate::Watch;
use crate::weigh::fs::layer::Attributes;
use crate::weigh::io::confined::Confined;
use crate::weigh::io::{interruptible, path};

/// The kernel copies this much between two looks at the watch.
const PIECE: u64 = 16 << 20;

pub(super) fn directory(source: &Confined, items: &[Item], root: &impl Sink, watch: &dyn Watch) -> Result<()> {
    // A listing has no entry for its top.
    root.describe_directory(0, attributes_of_open(&source.open_directory(b"")?.into())?)?;
    for item in items {
        interruptible::check(watch)?;
        copy(source, item, root, watch).with_context(|| format!("cannot copy /{:.200}", path::text(&item.path)))?;
    }
    Ok(())
}

fn copy(source: &Confined, item: &Item, root: &impl Sink, watch: &dyn Watch) -> Result<()> {
    let stat_by_name = || -> io::Result<FileStat> {
        let (directory, name) = path::split(&item.path);
        Ok(fstatat(source.open_directory(directory)?, name, AtFlags::AT_SYMLINK_NOFOLLOW)?)
    };
    match &item.shape {
        &Shape::Directory(index) => {
            root.describe_directory(index, attributes_of_open(&source.open_directory(&item.path)?.into())?)
        }
        &Shape::File { size } => {
            let original = source.open_file(&item.path)?;
            root.add_file(item, &attributes_of_open(&original)?, |copy| copy_contents(&original, size, copy, watch))
        }
        Shape::Symlink(target) => root.add_symlink(item, target, &attributes(&stat_by_name()?)),
        Shape::Special => {
            let stat = stat_by_name()?;
            let is_fifo = SFlag::from_bits_truncate(stat.st_mode) & SFlag::S_IFMT == SFlag::S_IFIFO;
            if is_fifo { root.add_fifo(item, &attributes(&stat)) } else { Ok(()) }
        }
    }
}

/// A file that has grown since it was listed is cut, because room was found only for `size`.
fn copy_contents(original: &File, size: u64, mut copy: &File, watch: &dyn Watch) -> Result<()> {
    let mut left = size;
    while left > 0 {
        interruptible::check(watch)?;
        match io::copy(&mut original.take(left.min(PIECE)), &mut copy)? {
            0 => break,
            copied => left -= copied,
        }
    }
    Ok(())
}

fn attributes_of_open(file: &File) -> io::Result<Attributes> {
    let xattrs = match xattrs_of(file) {
        Err(error) if is_unsupported(&error) => Vec::new(),
        outcome => outcome?,
    };
    Ok(Attributes { xattrs, ..attributes(&fstat(file)?) })
}

/// A plain user's own files stand for root's, as they do in that user's containers.
fn attributes(stat: &FileStat) -> Attributes {
    let is_plain_user = !geteuid().is_root();
    let inside = |id: u32, own: u32| if is_plain_user && id == own { 0 } else { id };
    Attributes {
        uid: inside(stat.st_uid, geteuid().as_raw()),
        gid: inside(stat.st_gid, getegid().as_raw()),
        mode: (u64::from(stat.st_mode) & 0o7777) as u32,
        modified: TimeSpec::new(stat.st_mtime, stat.st_mtime_nsec),
        xattrs: Vec::new(),
    }
}

fn xattrs_of(file: &File) -> io::Result<Vec<(OsString, Vec<u8>)>> {
    let mut found = Vec::new();
    for name in file.list_xattr()?.filter(|name| xattrs::treatment(name) != Treatment::Dropped) {
        found.extend(file.get_xattr(&name)?.map(|value| (name, value)));
    }
    Ok(found)
}
