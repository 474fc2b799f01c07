//! Reading from a pipe that may never speak again.

use std::io::{self, Read};
use std::os::fd::AsFd;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};

const POLL_MILLISECONDS: u8 = 50;

/// A pipe or file whose reads fail as soon as `give_up` says so, even while they wait.
pub(super) struct Interruptible<R, F> {
    pub input: R,
    pub give_up: F,
}

impl<R: Read + AsFd, F: Fn() -> bool> Read for Interruptible<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !(self.give_up)() {
            match poll(&mut [PollFd::new(self.input.as_fd(), PollFlags::POLLIN)], POLL_MILLISECONDS) {
                Ok(0) | Err(Errno::EINTR) => {}
                Ok(_) => return self.input.read(buffer),
                Err(error) => return Err(error.into()),
            }
        }
        Err(io::Error::other("gave up waiting"))
    }
}
