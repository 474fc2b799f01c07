//! Working in a jail that is not ours. Its owner may be hostile, so no link in its tree is ever followed.

use std::ffi::CStr;
use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use ::jail::RunningJail;
use anyhow::{Context, Result, bail, ensure};
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, openat};
use nix::sys::stat::{Mode, fstat};
use nix::sys::statvfs::{FsFlags, fstatvfs};
use nix::unistd::{UnlinkatFlags, unlinkat};

use super::place::Place;
use crate::sys::scratch::RunDir;

/// The file in a place that holds the host's path of the visited jail's temporary directory.
const NOTE: &str = "visit";
/// The only file that a worker makes.
const WORKER_FILE: &CStr = c"data";

pub(crate) struct Visit {
    pub jid: i32,
    /// The jail's `/`, as the host names it.
    pub root: PathBuf,
    /// A directory in the jail in which anyone may write, relative to its root.
    pub tmp: Option<&'static str>,
    place: Place,
}

impl Visit {
    /// `name` may also be a jid.
    pub fn begin(run_dir: &RunDir, name: &str) -> Result<Self> {
        let Some((jid, root)) = find(name.trim()) else {
            let names: Vec<_> = RunningJail::all().filter_map(|jail| jail.name().ok()).collect();
            ensure!(!names.is_empty(), "no jail {name} is running; none is");
            bail!("no jail {name} is running; these are: {}", names.join(", "));
        };
        let tmp = ["tmp", "var/tmp", ""].into_iter().find(|tmp| is_open_to_all(&root.join(tmp)));
        let place = Place::create(run_dir)?;
        if let Some(tmp) = tmp {
            fs::write(place.path.join(NOTE), root.join(tmp).as_os_str().as_bytes())?;
        }
        Ok(Self { jid, root, tmp, place })
    }

    /// What the two workers may call their directories in `tmp`.
    pub fn names(&self) -> [String; 2] {
        names(&self.place.name)
    }

    /// Removes the workers' directories.
    pub fn tidy(&self) -> Result<()> {
        tidy(&self.place).map(drop)
    }
}

/// The jid and the root of a running jail. Jid zero is the host itself.
fn find(name: &str) -> Option<(i32, PathBuf)> {
    let jail = RunningJail::from_name(name).ok().filter(|jail| jail.jid > 0)?;
    Some((jail.jid, jail.path().ok()?))
}

fn is_open_to_all(path: &Path) -> bool {
    let Ok(dir) = open_below(path) else { return false };
    let others_may_write = fstat(&dir).is_ok_and(|stat| stat.st_mode & 0o003 == 0o003);
    let is_mounted_writable = fstatvfs(&dir).is_ok_and(|stat| !stat.flags().contains(FsFlags::ST_RDONLY));
    others_may_write && is_mounted_writable
}

fn names(place: &str) -> [String; 2] {
    ["host", "jail"].map(|side| format!("{place}-{side}"))
}

/// Opens a directory, and fails at the first link in its path.
pub(crate) fn open_below(path: &Path) -> nix::Result<OwnedFd> {
    let flags = OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC | OFlag::O_SEARCH;
    let mut dir = openat(AT_FDCWD, ".", flags, Mode::empty())?;
    for name in path {
        dir = openat(dir, name, flags, Mode::empty())?;
    }
    Ok(dir)
}

/// Removes the workers' directories and the one file in each, and nothing that the jail's owner put there.
pub(super) fn tidy(place: &Place) -> Result<Vec<PathBuf>> {
    let Ok(note) = fs::read(place.path.join(NOTE)) else { return Ok(Vec::new()) };
    let tmp = PathBuf::from(std::ffi::OsString::from_vec(note));
    let mut removed = Vec::new();
    for name in names(&place.name) {
        // What has been moved, or swapped for something else, is no longer ours.
        let (Ok(parent), Ok(dir)) = (open_below(&tmp), open_below(&tmp.join(&name))) else { continue };
        let _ = unlinkat(dir, WORKER_FILE, UnlinkatFlags::NoRemoveDir);
        match unlinkat(parent, name.as_str(), UnlinkatFlags::RemoveDir) {
            Ok(()) => removed.push(tmp.join(name)),
            Err(Errno::ENOTEMPTY | Errno::ENOENT | Errno::ENOTDIR) => {}
            Err(error) => return Err(error).with_context(|| format!("cannot remove {name} from {}", tmp.display())),
        }
    }
    Ok(removed)
}
