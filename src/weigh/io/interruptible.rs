//! Work and waits that end when the run is asked to stop.

use std::io::{self, Read};
use std::os::fd::AsFd;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};

use crate::Watch;

const POLL_MILLISECONDS: u8 = 50;

/// Fails once the run has been asked to stop.
pub(crate) fn check(watch: &dyn Watch) -> io::Result<()> {
    if watch.stop_requested() { Err(io::Error::other("interrupted")) } else { Ok(()) }
}

/// A stream that fails at its next read once the run has been asked to stop. It suits one that never waits.
pub(crate) struct Stoppable<'a, R> {
    pub stream: R,
    pub watch: &'a dyn Watch,
}

impl<R: Read> Read for Stoppable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        check(self.watch)?;
        self.stream.read(buffer)
    }
}

/// A pipe or file whose reads fail as soon as `give_up` says so, even while they wait.
pub(crate) struct Interruptible<R, F> {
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
