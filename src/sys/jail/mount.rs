//! Mounting into a jail's root, and the kernel's list of mounts.

use std::ffi::{CStr, OsStr, c_char};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::errno::Errno;
use nix::mount::{MntFlags, Nmount, unmount};

use super::place::Place;
use super::tool;
use crate::Watch;

/// `devfsrules_jail` of /etc/defaults/devfs.rules.
const JAIL_RULESET: &str = "4";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    ReadOnly,
    ReadWrite,
}

pub(super) fn nullfs(source: &Path, target: &Path, access: Access) -> Result<()> {
    let flags = if access == Access::ReadOnly { MntFlags::MNT_RDONLY } else { MntFlags::empty() };
    mount("nullfs", source.as_os_str(), target, flags, &[])
}

pub(super) fn zfs(dataset: &str, target: &Path) -> Result<()> {
    mount("zfs", dataset.as_ref(), target, MntFlags::empty(), &[])
}

/// Mounts a devfs that shows no disk and no memory.
pub(super) fn devfs(place: &Place, target: &Path, watch: &dyn Watch) -> Result<()> {
    mount("devfs", "devfs".as_ref(), target, MntFlags::empty(), &[("ruleset", JAIL_RULESET)])?;
    let shows_memory = || target.join("mem").exists();
    // A host that never loaded the default rules has an empty set under that number.
    if shows_memory() {
        let apply = |rule: &[&str]| {
            let mut devfs = tool::command("/sbin/devfs");
            devfs.arg("-m").arg(target).args(["rule", "apply"]).args(rule);
            tool::change(place, &mut devfs, watch)
        };
        apply(&["hide"])?;
        for device in ["null", "zero", "random", "urandom"] {
            apply(&["path", device, "unhide"])?;
        }
    }
    ensure!(!shows_memory(), "cannot hide the host's devices from the jail");
    Ok(())
}

fn mount(kind: &str, source: &OsStr, target: &Path, flags: MntFlags, options: &[(&str, &str)]) -> Result<()> {
    let context = || format!("cannot mount {} on {} as {kind}", source.display(), target.display());
    // Through a link, the mount would land outside the run's directory and never be found again.
    let real_target = target.canonicalize().with_context(context)?;
    ensure!(real_target == target, "{}: the path holds a link", context());
    let mut call = Nmount::new();
    call.str_opt_owned("fstype", kind).str_opt_owned("fspath", target).str_opt_owned("from", source);
    for (name, value) in options {
        call.str_opt_owned(*name, *value);
    }
    call.nmount(flags).map_err(io::Error::from).with_context(context)
}

/// One mounted file system.
pub(super) struct Mount {
    pub path: PathBuf,
    pub kind: String,
    pub by_root: bool,
    id: [i32; 2],
}

impl Mount {
    /// By id, since a jail may have put a link in the path. By force, since a dying jail still holds its root.
    pub fn remove(&self) -> Result<()> {
        let name = format!("FSID:{}:{}", self.id[0], self.id[1]);
        let flags = MntFlags::from_bits_retain(libc::MNT_BYFSID) | MntFlags::MNT_FORCE;
        unmount(name.as_str(), flags).with_context(|| format!("cannot unmount {}", self.path.display()))
    }
}

/// Every mount, oldest first.
pub(super) fn list() -> Result<Vec<Mount>> {
    let mut entries = Vec::<libc::statfs>::with_capacity(16);
    loop {
        let room = entries.capacity();
        let size = (room * size_of::<libc::statfs>()) as libc::c_long;
        // SAFETY: the buffer has room for `size` bytes.
        let count = unsafe { libc::getfsstat(entries.as_mut_ptr(), size, libc::MNT_NOWAIT) };
        let count = Errno::result(count).context("cannot list the mounts")? as usize;
        if count < room {
            // SAFETY: the kernel has filled that many entries.
            unsafe { entries.set_len(count) };
            return Ok(entries.iter().map(describe).collect());
        }
        entries.reserve(2 * room);
    }
}

fn describe(entry: &libc::statfs) -> Mount {
    // SAFETY: the kernel ends each name with a zero byte, inside its array.
    let text = |name: &[c_char]| OsStr::from_bytes(unsafe { CStr::from_ptr(name.as_ptr()) }.to_bytes()).to_owned();
    Mount {
        path: text(&entry.f_mntonname).into(),
        kind: text(&entry.f_fstypename).to_string_lossy().into_owned(),
        by_root: entry.f_owner == 0,
        // SAFETY: fsid_t is two 32-bit integers, which libc keeps private.
        id: unsafe { std::mem::transmute::<libc::fsid_t, [i32; 2]>(entry.f_fsid) },
    }
}
