//! Shows every byte of a file to those that need them all, whoever else reads it.

use std::io::{self, BufRead, Read};

use crate::weigh::fs::declared::Lookout;
use crate::weigh::fs::fingerprint::Fingerprinter;

#[derive(Default)]
pub(super) struct Onlookers {
    pub fingerprinter: Option<Fingerprinter>,
    pub lookout: Option<Lookout>,
}

pub(super) struct Tap<R> {
    file: R,
    onlookers: Onlookers,
    /// The bytes at the start of the file's buffer that have been shown.
    shown: usize,
    /// The stream's first fault. A reader may take it for the file's own, and it must still fail the layer.
    fault: Option<io::Error>,
}

impl<R: BufRead> Tap<R> {
    pub(super) fn new(file: R, onlookers: Onlookers) -> Self {
        Self { file, onlookers, shown: 0, fault: None }
    }

    /// Reads what is left.
    pub(super) fn finish(mut self) -> io::Result<Onlookers> {
        while let Ok(length @ 1..) = self.fill_buf().map(<[u8]>::len) {
            self.consume(length);
        }
        self.fault.map_or(Ok(self.onlookers), Err)
    }
}

impl<R: BufRead> BufRead for Tap<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if let Some(fault) = &self.fault {
            return Err(io::Error::other(fault.to_string()));
        }
        let buffer = match self.file.fill_buf() {
            Ok(buffer) => buffer,
            Err(fault) => return Err(io::Error::other(self.fault.insert(fault).to_string())),
        };
        let fresh = &buffer[self.shown..];
        if let Some(fingerprinter) = &mut self.onlookers.fingerprinter {
            fingerprinter.see(fresh);
        }
        if let Some(lookout) = &mut self.onlookers.lookout {
            lookout.see(fresh);
        }
        self.shown = buffer.len();
        Ok(buffer)
    }

    fn consume(&mut self, count: usize) {
        self.shown -= count;
        self.file.consume(count);
    }
}

impl<R: BufRead> Read for Tap<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
