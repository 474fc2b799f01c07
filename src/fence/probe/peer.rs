//! The second process of a probe that makes round trips.

use std::io;

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, fork};

/// A forked process that is ended when this is dropped.
pub struct Peer(Pid);

impl Peer {
    /// The child closes `ours`, so that it sees the end of its input if this process dies, and then runs `serve`,
    /// which must not allocate.
    pub fn fork<T>(ours: T, serve: impl FnOnce() -> io::Result<()>) -> io::Result<(Self, T)> {
        // SAFETY: the child only closes descriptors, makes system calls and exits.
        match unsafe { fork() }? {
            ForkResult::Parent { child } => Ok((Self(child), ours)),
            ForkResult::Child => {
                drop(ours);
                let failed = serve().is_err();
                // SAFETY: ends the child without running the worker's destructors a second time.
                unsafe { libc::_exit(failed.into()) }
            }
        }
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // A fence may forbid the signal. The peer then leaves when its input closes, and must not be waited for.
        if kill(self.0, Signal::SIGKILL).is_ok() {
            let _ = waitpid(self.0, None);
        }
    }
}
