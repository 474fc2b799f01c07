//! Inside: giving up what a stranger's program must not have.

use std::fs;
use std::io;

use anyhow::{Context, Result};
use caps::{CapSet, Capability};
use nix::errno::Errno;
use nix::sched::{CloneFlags, unshare};
use nix::unistd::{Gid, Uid, setgid, setgroups, setuid};

use crate::spec::User;

/// Podman's default. A server that starts as root needs these to prepare its files and change its user.
pub const CAPABILITIES: [Capability; 11] = [
    Capability::CAP_CHOWN,
    Capability::CAP_DAC_OVERRIDE,
    Capability::CAP_FOWNER,
    Capability::CAP_FSETID,
    Capability::CAP_KILL,
    Capability::CAP_NET_BIND_SERVICE,
    Capability::CAP_SETFCAP,
    Capability::CAP_SETGID,
    Capability::CAP_SETPCAP,
    Capability::CAP_SETUID,
    Capability::CAP_SYS_CHROOT,
];

/// No program that this process executes can have any other, or reach the caller's session keys.
pub fn limit() -> Result<()> {
    for capability in caps::read(None, CapSet::Bounding)?.into_iter().filter(|held| !CAPABILITIES.contains(held)) {
        caps::drop(None, CapSet::Bounding, capability)?;
    }
    caps::clear(None, CapSet::Inheritable)?;
    // SAFETY: with no name, this call takes no pointer. A kernel without keys refuses it, and then has none to hide.
    unsafe { libc::syscall(libc::SYS_keyctl, libc::KEYCTL_JOIN_SESSION_KEYRING, 0) };
    Ok(())
}

pub fn become_user(user: &User) -> Result<()> {
    let groups: Vec<_> = user.groups.iter().copied().map(Gid::from_raw).collect();
    let changed = match setgroups(&groups) {
        // A namespace with one id forbids the call.
        Ok(()) | Err(Errno::EPERM) => setgid(Gid::from_raw(user.gid)).and_then(|()| setuid(Uid::from_raw(user.uid))),
        Err(errno) => Err(errno),
    };
    changed.with_context(|| format!("cannot become user {}:{}", user.uid, user.gid))
}

/// The plain user who started isoprof.
#[derive(Clone, Copy)]
pub struct Caller {
    pub uid: Uid,
    pub gid: Gid,
}

impl Caller {
    /// Gives a process that is root in the keeper's namespace the caller's ids again, as a program of theirs expects.
    pub fn resume(self) -> io::Result<()> {
        unshare(CloneFlags::CLONE_NEWUSER)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{} 0 1", self.uid))?;
        fs::write("/proc/self/gid_map", format!("{} 0 1", self.gid))
    }
}
