//! The end of what a program has written. However much it writes, it is never kept waiting.

use std::collections::VecDeque;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, BorrowedFd};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::stat::{Mode, fchmod};

use crate::fence::probe::command::os::widen;
use crate::fence::wire::{QUOTED_BYTES, quote};

/// One draining takes no more, so that a program that writes without end cannot hold up its reader.
const MOST_READS: usize = 64;

pub struct Output {
    reader: PipeReader,
    /// It stays open, so that the reader never sees an end and spins on it.
    writer: PipeWriter,
    end: VecDeque<u8>,
}

impl Output {
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        widen(&reader);
        fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        // On Linux a service of any user may open it again as /dev/stdout. Elsewhere a pipe has no mode.
        let _ = fchmod(&writer, Mode::from_bits_truncate(0o622));
        Ok(Self { reader, writer, end: VecDeque::new() })
    }

    pub fn writer(&self) -> io::Result<PipeWriter> {
        self.writer.try_clone()
    }

    /// Returns whether there was anything to read.
    pub fn drain(&mut self) -> bool {
        let mut buffer = [0; 1 << 16];
        for reads in 0..MOST_READS {
            let Ok(count @ 1..) = self.reader.read(&mut buffer) else { return reads > 0 };
            self.end.extend(&buffer[count.saturating_sub(QUOTED_BYTES)..count]);
            self.end.drain(..self.end.len().saturating_sub(QUOTED_BYTES));
        }
        true
    }

    pub fn last_words(&mut self) -> String {
        self.drain();
        quote(self.end.make_contiguous())
    }
}

impl AsFd for Output {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn only_the_end_is_kept() {
        let mut output = Output::new().unwrap();
        for line in 0..1000 {
            writeln!(output.writer().unwrap(), "line {line}").unwrap();
            assert!(output.drain());
        }
        let words = output.last_words();
        assert!(words.ends_with("line 998 line 999") && words.len() <= QUOTED_BYTES, "{words}");
        assert!(!output.drain());
    }
}
