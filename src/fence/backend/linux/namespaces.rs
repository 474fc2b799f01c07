//! `namespaces`: the set that a container gets, with nothing else.

use std::collections::BTreeMap;
use std::os::fd::AsRawFd;
use std::{fs, io};

use anyhow::{Context as _, Result, ensure};
use nix::errno::Errno;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork, getegid, geteuid};

use super::Step;
use crate::fence::backend::fence::{Backend, SelfImposed};
use crate::fence::wire::refusal::Refusal;

pub const BACKEND: Backend = Backend {
    name: "namespaces",
    launches: false,
    prepare: |_| SelfImposed::of(Step::Namespaces, &[("network", "loopback only")]),
};

/// The cgroup namespace is left out: it would hide a CPU quota from the worker.
const UNSHARED: [&str; 5] = ["ipc", "mnt", "net", "pid", "uts"];
const REMEDY: &str = "run as root, or allow user namespaces: see the sysctls user.max_user_namespaces, \
                      kernel.unprivileged_userns_clone and kernel.apparmor_restrict_unprivileged_userns";

/// The identity of each namespace that this process is in.
pub fn current() -> BTreeMap<String, String> {
    let identity = |name: &str| Some(fs::read_link(format!("/proc/self/ns/{name}")).ok()?.display().to_string());
    let names = UNSHARED.into_iter().chain(["cgroup", "time", "user"]);
    names.filter_map(|name| Some((name.to_owned(), identity(name)?))).collect()
}

/// Shows that this process has left the `required` namespaces of `earlier`, and names all that it has left.
pub fn prove_left(earlier: &BTreeMap<String, String>, required: &[&str]) -> Result<String> {
    let now = current();
    let is_new = |name: &&String| earlier.get(*name).is_some_and(|identity| *identity != now[*name]);
    let left: Vec<_> = now.keys().filter(is_new).map(String::as_str).collect();
    for name in required {
        ensure!(left.contains(name), "/proc does not show that the worker left the host's {name} namespace");
    }
    Ok(format!("its {} namespaces differ from the host's", left.join(", ")))
}

pub fn enter() -> Result<Vec<String>> {
    let before = current();
    let others =
        CloneFlags::CLONE_NEWIPC | CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWPID | CloneFlags::CLONE_NEWUTS;
    unshare_mounts_and(others)?;
    raise_loopback().context("cannot bring up the loopback interface")?;
    continue_as_child()?;
    // Inside a container the kernel refuses a second /proc. The first still describes this process.
    let _ = mount(
        Some("proc"),
        "/proc",
        Some("proc"),
        MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC,
        None::<&str>,
    );
    Ok(vec![prove_left(&before, &UNSHARED)?])
}

/// Gives this process mounts of its own that never reach the host. A plain user gets a user namespace for the
/// purpose, and keeps the same ids in it, so a program started there has no capabilities.
pub fn unshare_mounts_and(others: CloneFlags) -> Result<()> {
    let (uid, gid, flags) = (geteuid(), getegid(), others | CloneFlags::CLONE_NEWNS);
    let separate = || -> io::Result<()> {
        match unshare(flags) {
            Err(Errno::EPERM) => {
                unshare(flags | CloneFlags::CLONE_NEWUSER)?;
                fs::write("/proc/self/setgroups", "deny")?;
                fs::write("/proc/self/uid_map", format!("{uid} {uid} 1"))?;
                fs::write("/proc/self/gid_map", format!("{gid} {gid} 1"))?;
            }
            outcome => outcome?,
        }
        Ok(mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&str>)?)
    };
    Ok(separate()
        .map_err(|error| Refusal::unavailable(format!("the kernel refuses new namespaces: {error}"), REMEDY))?)
}

fn raise_loopback() -> io::Result<()> {
    let socket = std::os::unix::net::UnixDatagram::unbound()?;
    let mut request = libc::ifreq {
        ifr_name: [0; libc::IFNAMSIZ],
        ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as _ },
    };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as _));
    // SAFETY: the request holds a terminated name and the flags, which is all that this ioctl reads.
    Errno::result(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })?;
    Ok(())
}

/// Only a child enters a new pid namespace. The parent waits, and then ends as the child did.
fn continue_as_child() -> Result<()> {
    // SAFETY: a worker has one thread until it prepares a probe.
    let ForkResult::Parent { child } = unsafe { fork() }? else { return Ok(()) };
    std::process::exit(match waitpid(child, None)? {
        WaitStatus::Exited(_, code) => code,
        WaitStatus::Signaled(_, signal, _) => 128 + signal as i32,
        _ => 1,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_process_that_left_nothing_has_no_proof() {
        assert!(super::prove_left(&super::current(), &["mnt"]).is_err());
    }
}
