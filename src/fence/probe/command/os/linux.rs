//! A command's descendants on Linux: the worker adopts the orphans, and finds the rest in /proc.

use std::io::PipeReader;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::{Pid, getpgid, getpid};
use procfs::process::{Process, Stat, all_processes};

/// The event by which a socket tells that its peer will write no more.
pub const PEER_CLOSED: libc::c_short = libc::POLLRDHUP;

/// With more room, the command seldom waits for its reader to be given a CPU.
pub fn widen(pipe: &PipeReader) {
    const MOST_FOR_A_PLAIN_USER: i32 = 1 << 20;
    // The usual size works too.
    let _ = fcntl(pipe, FcntlArg::F_SETPIPE_SZ(MOST_FOR_A_PLAIN_USER));
}

pub struct Reaper {
    /// The worker's id in /proc, which may be that of an outer pid namespace.
    listed_as: i32,
    /// How many namespaces further out that is.
    depth: usize,
    /// Children that a wrapper started before it became the worker, each with its start time.
    inherited: Vec<(i32, u64)>,
}

impl Reaper {
    pub fn acquire() -> Option<Self> {
        let myself = Process::myself().ok()?;
        let depth = if myself.pid == getpid().as_raw() { 0 } else { myself.status().ok()?.nspid?.len() - 1 };
        // The first process of a namespace gets its orphans without asking.
        if getpid().as_raw() != 1 {
            nix::sys::prctl::set_child_subreaper(true).ok()?;
        }
        let mut reaper = Self { listed_as: myself.pid, depth, inherited: Vec::new() };
        let only_look = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        if waitid(Id::All, only_look) != Err(Errno::ECHILD) {
            reaper.inherited = reaper.descendants().iter().map(identity).collect();
        }
        Some(reaper)
    }

    /// To be asked only while the worker has children.
    pub fn has_descendants(&self) -> bool {
        self.inherited.is_empty() || !self.descendants().is_empty()
    }

    /// Signals each descendant once.
    pub fn signal(&self, group: Pid, signal: Signal) {
        let descendants = self.descendants();
        // The group is signalled as one, so that a child that is being forked is not missed. Any of them may be gone.
        let _ = killpg(group, signal);
        for pid in descendants.iter().filter_map(|process| self.own_id_for(process.pid)) {
            if getpgid(Some(pid)) != Ok(group) {
                let _ = kill(pid, signal);
            }
        }
    }

    /// Parents come before their children.
    fn descendants(&self) -> Vec<Stat> {
        let processes = all_processes().into_iter().flatten().flatten();
        let mut others: Vec<Stat> = processes.filter_map(|process| process.stat().ok()).collect();
        others.retain(|process| !self.inherited.contains(&identity(process)));
        let mut found: Vec<Stat> = others.extract_if(.., |process| process.ppid == self.listed_as).collect();
        let mut next = 0;
        while let Some(parent) = found.get(next).map(|process| process.pid) {
            found.extend(others.extract_if(.., |process| process.ppid == parent));
            next += 1;
        }
        found
    }

    fn own_id_for(&self, listed: i32) -> Option<Pid> {
        if self.depth == 0 {
            return Some(Pid::from_raw(listed));
        }
        let ids = Process::new(listed).ok()?.status().ok()?.nspid?;
        ids.get(self.depth).copied().map(Pid::from_raw)
    }
}

fn identity(process: &Stat) -> (i32, u64) {
    (process.pid, process.starttime)
}
