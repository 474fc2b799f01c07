//! `namespaces`: the set that a container gets, with nothing else.

use std::collections::BTreeMap;

use crate::fence::backend::fence::{Backend, SelfImposed};
use crate::fence::wire::Namespace;

pub const BACKEND: Backend =
    Backend { prepare: |_| SelfImposed::of(&(), &[("network", "loopback only")]), enter: |_, _| inside::enter() };

/// The identity of each namespace that a process is in.
pub type Identities = BTreeMap<Namespace, String>;

pub fn current() -> Identities {
    of_process("self")
}

/// `process` is its name in /proc.
pub fn of_process(process: impl std::fmt::Display) -> Identities {
    let mut identities = Identities::new();
    for namespace in Namespace::ALL {
        if let Ok(identity) = std::fs::read_link(format!("/proc/{process}/ns/{}", namespace.name())) {
            identities.insert(namespace, identity.display().to_string());
        }
    }
    identities
}

pub mod inside {
    use std::os::fd::AsRawFd;
    use std::{fs, io};

    use anyhow::{Context as _, Result, ensure};
    use nix::errno::Errno;
    use nix::mount::{MsFlags, mount};
    use nix::sched::{CloneFlags, unshare};
    use nix::sys::wait::{WaitStatus, waitpid};
    use nix::unistd::{ForkResult, fork, getegid, geteuid};

    use super::super::remedy::{FOR_NAMESPACES, for_privilege};
    use super::{Identities, current};
    use crate::fence::wire::{Namespace, Proof, Refusal};

    /// The cgroup namespace is left out: it would hide a CPU quota from the worker.
    const UNSHARED: [Namespace; 5] = [Namespace::Ipc, Namespace::Mount, Namespace::Net, Namespace::Pid, Namespace::Uts];

    pub fn enter() -> Result<Proof> {
        let before = current();
        let others =
            CloneFlags::CLONE_NEWIPC | CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWPID | CloneFlags::CLONE_NEWUTS;
        unshare_mounts_and(others)?;
        raise_loopback().context("cannot bring up the loopback interface")?;
        continue_as_child()?;
        // Inside a container the kernel refuses a second /proc. The first still describes this process.
        let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
        let _ = mount(Some("proc"), "/proc", Some("proc"), flags, None::<&str>);
        Ok(vec![prove_left(&before, &UNSHARED)?])
    }

    /// Shows that this process has left the `required` namespaces of `earlier`, and names all that it has left.
    pub fn prove_left(earlier: &Identities, required: &[Namespace]) -> Result<String> {
        let mut left = current();
        left.retain(|namespace, identity| earlier.get(namespace).is_some_and(|before| before != identity));
        for namespace in required {
            let name = namespace.name();
            ensure!(
                left.contains_key(namespace),
                "/proc does not show that the worker left the host's {name} namespace"
            );
        }
        let names: Vec<_> = left.keys().map(|namespace| namespace.name()).collect();
        Ok(format!("its {} namespaces differ from the host's", names.join(", ")))
    }

    /// Gives this process mounts of its own that never reach the host.
    pub fn unshare_mounts_and(others: CloneFlags) -> Result<(), Refusal> {
        let separated = separate(others | CloneFlags::CLONE_NEWNS);
        separated.map_err(|error| {
            Refusal::unavailable(format!("the kernel refuses new namespaces: {error}"), for_privilege(FOR_NAMESPACES))
        })
    }

    fn separate(flags: CloneFlags) -> io::Result<()> {
        match unshare(flags) {
            Err(Errno::EPERM) => unshare_as_plain_user(flags)?,
            outcome => outcome?,
        }
        mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&str>)?;
        Ok(())
    }

    /// A plain user gets a user namespace for the purpose. The ids stay the same in it, so a program that is started
    /// there has no capabilities.
    fn unshare_as_plain_user(flags: CloneFlags) -> io::Result<()> {
        let uid = geteuid();
        let gid = getegid();
        unshare(flags | CloneFlags::CLONE_NEWUSER)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{uid} {uid} 1"))?;
        fs::write("/proc/self/gid_map", format!("{gid} {gid} 1"))
    }

    pub fn raise_loopback() -> io::Result<()> {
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
        // The child leaves when its input closes. Without this process, isoprof would not wait for it to tidy up.
        // SAFETY: no handler is installed, and none is replaced.
        unsafe { libc::signal(libc::SIGTERM, libc::SIG_IGN) };
        let code = match waitpid(child, None)? {
            WaitStatus::Exited(_, code) => code,
            WaitStatus::Signaled(_, signal, _) => 128 + signal as i32,
            _ => 1,
        };
        std::process::exit(code)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_left_nothing_has_no_proof() {
        assert!(inside::prove_left(&current(), &[Namespace::Mount]).is_err());
    }
}
