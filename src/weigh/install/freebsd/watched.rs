//! Ends long work when the run is to stop.

use std::io::{self, Read};

use crate::Watch;

pub(super) fn check(watch: &dyn Watch) -> io::Result<()> {
    if watch.stop_requested() { Err(io::Error::other("interrupted")) } else { Ok(()) }
}

/// A stream that fails once the run is to stop.
pub(super) struct Watched<'a, R> {
    pub stream: R,
    pub watch: &'a dyn Watch,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        check(self.watch)?;
        self.stream.read(buffer)
    }
}
