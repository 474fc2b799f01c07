//! The root that is being written. Several threads may add files to it at once.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::Path;
use std::sync::{Mutex, Once, OnceLock, PoisonError};

use anyhow::{Context, Result};
use nix::fcntl::{AtFlags, OFlag, open, openat};
use nix::sys::stat::{FchmodatFlags, Mode, UtimensatFlags, fchmodat, futimens, mkdirat, utimensat};
use nix::unistd::{fchownat, getegid, geteuid, linkat, mkfifo, symlinkat};
use xattr::FileExt;

use super::plan::{Item, Plan};
use super::sink::{IMPLIED, Sink};
use super::xattrs::{self, Treatment};
use crate::Watch;
use crate::spec::Ownership;
use crate::weigh::fs::layer::Attributes;
use crate::weigh::io::limits::{self, Allowance};
use crate::weigh::io::{confined, interruptible, path};

const CREATING: OFlag = OFlag::O_WRONLY.union(OFlag::O_CREAT).union(OFlag::O_EXCL).union(OFlag::O_CLOEXEC);
const OWNER_WRITES: Mode = Mode::S_IRUSR.union(Mode::S_IWUSR);

pub(super) struct Root<'a> {
    dir: &'a Path,
    top: OwnedFd,
    plan: &'a Plan,
    /// One place for each of the plan's directories. They stay writable until the end.
    directories: Vec<OnceLock<Attributes>>,
    may_give_away: bool,
    withheld: Mutex<Vec<Ownership>>,
    memory: Allowance,
    xattr_notice: Once,
    watch: &'a dyn Watch,
}

impl<'a> Root<'a> {
    /// Makes every directory in `dir`, which is empty.
    pub(super) fn begin(dir: &'a Path, plan: &'a Plan, watch: &'a dyn Watch) -> Result<Self> {
        let top = open(dir, OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC, Mode::empty())?;
        // What is made in it would inherit another group.
        fchown(&top, None, Some(getegid().as_raw()))?;
        for directory in &plan.directories[1..] {
            interruptible::check(watch)?;
            mkdirat(&top, &**directory, Mode::S_IRWXU).with_context(|| cannot_write(directory))?;
        }
        let memory = Allowance::new(limits::PLANNED);
        memory.draw(plan.held_bytes)?;
        Ok(Self {
            dir,
            top,
            plan,
            directories: vec![OnceLock::new(); plan.directories.len()],
            may_give_away: geteuid().is_root(),
            withheld: Mutex::default(),
            memory,
            xattr_notice: Once::new(),
            watch,
        })
    }

    /// Gives the directories their modes and times, and returns what this user could not set.
    pub(super) fn finish(self) -> Result<Vec<Ownership>> {
        for (directory, attributes) in self.plan.directories.iter().zip(&self.directories).rev() {
            interruptible::check(self.watch)?;
            let describe = || {
                let opened = File::from(confined::subdirectory(&self.top, directory)?);
                self.describe_open(&opened, directory, attributes.get().unwrap_or(&IMPLIED))
            };
            describe().with_context(|| cannot_write(directory))?;
        }
        Ok(self.withheld.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    fn link(&self, item: &Item) -> Result<()> {
        for other_name in &item.hard_links {
            interruptible::check(self.watch)?;
            linkat(&self.top, &*item.path, &self.top, &**other_name, AtFlags::empty())?;
        }
        Ok(())
    }

    /// The owner comes first, because a new one clears the setuid bit and capabilities.
    fn describe_open(&self, file: &File, path: &[u8], attributes: &Attributes) -> Result<()> {
        let treated = |wanted| attributes.xattrs.iter().filter(move |(name, _)| xattrs::treatment(name) == wanted);
        if self.may_give_away {
            fchown(file, Some(attributes.uid), Some(attributes.gid)).with_context(|| cannot_give(attributes))?;
        }
        treated(Treatment::Plain).try_for_each(|(name, value)| self.set_xattr(file, name, value))?;
        file.set_permissions(Permissions::from_mode(attributes.mode))?;
        if self.may_give_away {
            treated(Treatment::Privileged).try_for_each(|(name, value)| self.set_xattr(file, name, value))?;
        } else {
            self.withhold(path, attributes, treated(Treatment::Privileged).cloned().collect())?;
        }
        Ok(futimens(file, &attributes.modified, &attributes.modified)?)
    }

    /// For what cannot be opened. It gets no extended attributes.
    fn describe_by_name(&self, path: &[u8], attributes: &Attributes) -> Result<()> {
        if self.may_give_away {
            let (owner, group) = (Some(attributes.uid.into()), Some(attributes.gid.into()));
            let outcome = fchownat(&self.top, path, owner, group, AtFlags::AT_SYMLINK_NOFOLLOW);
            outcome.with_context(|| cannot_give(attributes))?;
        } else {
            self.withhold(path, attributes, Vec::new())?;
        }
        let time = &attributes.modified;
        Ok(utimensat(&self.top, path, time, time, UtimensatFlags::NoFollowSymlink)?)
    }

    fn set_xattr(&self, file: &File, name: &OsStr, value: &[u8]) -> Result<()> {
        match file.set_xattr(name, value) {
            Err(error) if is_unsupported(&error) => {
                let notice = "the file system under TMPDIR refuses some extended attributes, so they were left out";
                self.xattr_notice.call_once(|| self.watch.notice(notice));
                Ok(())
            }
            outcome => outcome.with_context(|| format!("cannot set its attribute {:.200}", name.to_string_lossy())),
        }
    }

    /// In a user namespace, this user's own files are root's already.
    fn withhold(&self, path: &[u8], attributes: &Attributes, xattrs: Vec<(OsString, Vec<u8>)>) -> Result<()> {
        let Attributes { uid, gid, mode, .. } = *attributes;
        if (uid, gid) == (0, 0) && xattrs.is_empty() {
            return Ok(());
        }
        self.memory.draw(path.len() as u64 + size_of_xattrs(&xattrs))?;
        let ownership = Ownership { path: OsStr::from_bytes(path).into(), uid, gid, mode, xattrs };
        self.withheld.lock().unwrap_or_else(PoisonError::into_inner).push(ownership);
        Ok(())
    }
}

impl Sink for Root<'_> {
    fn describe_directory(&self, index: usize, mut attributes: Attributes) -> Result<()> {
        attributes.xattrs.retain(|(name, _)| xattrs::treatment(name) != Treatment::Dropped);
        self.memory.draw(size_of_xattrs(&attributes.xattrs))?;
        self.directories[index].get_or_init(|| attributes);
        Ok(())
    }

    fn add_file(&self, item: &Item, attributes: &Attributes, fill: impl FnOnce(&File) -> Result<()>) -> Result<()> {
        let file = File::from(openat(&self.top, &*item.path, CREATING, OWNER_WRITES)?);
        fill(&file)?;
        self.link(item)?;
        self.describe_open(&file, &item.path, attributes)
    }

    fn add_symlink(&self, item: &Item, target: &[u8], attributes: &Attributes) -> Result<()> {
        symlinkat(target, &self.top, &*item.path)?;
        self.link(item)?;
        self.describe_by_name(&item.path, attributes)
    }

    fn add_fifo(&self, item: &Item, attributes: &Attributes) -> Result<()> {
        mkfifo(&self.dir.join(OsStr::from_bytes(&item.path)), OWNER_WRITES)?;
        self.link(item)?;
        self.describe_by_name(&item.path, attributes)?;
        let mode = Mode::from_bits_truncate(attributes.mode as libc::mode_t);
        Ok(fchmodat(&self.top, &*item.path, mode, FchmodatFlags::FollowSymlink)?)
    }
}

pub(super) fn is_unsupported(error: &io::Error) -> bool {
    error.raw_os_error().is_some_and(|code| [libc::ENOTSUP, libc::EOPNOTSUPP].contains(&code))
}

fn size_of_xattrs(xattrs: &[(OsString, Vec<u8>)]) -> u64 {
    xattrs.iter().map(|xattr| (size_of_val(xattr) + xattr.0.len() + xattr.1.len()) as u64).sum()
}

pub(super) fn cannot_write(path: &[u8]) -> String {
    format!("cannot write /{:.200}", path::text(path))
}

fn cannot_give(attributes: &Attributes) -> String {
    format!("cannot give it to {}:{}", attributes.uid, attributes.gid)
}
