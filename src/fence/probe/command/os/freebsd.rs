//! A command's descendants on FreeBSD, where the kernel keeps them for a reaper. See procctl(2).

use libc::{c_int, c_uint, pid_t};
use nix::sys::signal::Signal;
use nix::unistd::Pid;

/// The event by which a socket tells that its peer will write no more.
pub const PEER_CLOSED: libc::c_short = libc::POLLRDHUP;

/// The kernel sizes a pipe by itself.
pub fn widen(_pipe: &std::io::PipeReader) {}

/// Proof that this process is a reaper. Asked of any other, the kernel answers for its reaper, which is usually init.
pub struct Reaper(());

/// `struct procctl_reaper_status`.
#[repr(C)]
#[derive(Default)]
struct Status {
    flags: c_uint,
    children: c_uint,
    descendants: c_uint,
    reaper: pid_t,
    pid: pid_t,
    padding: [c_uint; 15],
}

/// `struct procctl_reaper_kill`.
#[repr(C)]
#[derive(Default)]
struct Kill {
    signal: c_int,
    flags: c_uint,
    subtree: pid_t,
    killed: c_uint,
    first_failure: pid_t,
    padding: [c_uint; 15],
}

impl Reaper {
    /// Children that the worker has already stay with their old reaper.
    pub fn acquire() -> Option<Self> {
        // SAFETY: this command takes no data. Id zero is the caller.
        let outcome = unsafe { libc::procctl(libc::P_PID, 0, libc::PROC_REAP_ACQUIRE, std::ptr::null_mut()) };
        (outcome == 0).then_some(Self(()))
    }

    pub fn has_descendants(&self) -> bool {
        let mut status = Status::default();
        // SAFETY: the pointer is to the structure that this command fills.
        unsafe { libc::procctl(libc::P_PID, 0, libc::PROC_REAP_STATUS, (&raw mut status).cast()) };
        status.descendants > 0
    }

    /// Signals each descendant once.
    pub fn signal(&self, _group: Pid, signal: Signal) {
        let mut request = Kill { signal: signal as c_int, ..Kill::default() };
        // SAFETY: the pointer is to the structure that this command reads and fills. It fails when none is left.
        unsafe { libc::procctl(libc::P_PID, 0, libc::PROC_REAP_KILL, (&raw mut request).cast()) };
    }
}
