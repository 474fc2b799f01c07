//! macOS gives every orphan to launchd, so a worker knows only the command's process group.

use nix::sys::signal::Signal;
use nix::unistd::Pid;

/// A socket whose peer will write no more reports a hang-up there.
pub const PEER_CLOSED: libc::c_short = 0;

/// The kernel sizes a pipe by itself.
pub fn widen(_pipe: &std::io::PipeReader) {}

pub enum Reaper {}

impl Reaper {
    pub fn acquire() -> Option<Self> {
        None
    }

    pub fn has_descendants(&self) -> bool {
        match *self {}
    }

    pub fn signal(&self, _group: Pid, _signal: Signal) {
        match *self {}
    }
}
