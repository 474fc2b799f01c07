//! Keeps on disk what can be read only once. The files have no names, so even a killed run leaves none behind.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::limits;
use crate::sys::room::Demand;

/// A stream's length is not known, so room is checked before each piece of this size.
const PIECE: u64 = 8 << 20;

/// All of `stream`, in a file that is ready to be read.
pub(crate) fn whole(mut stream: impl Read, scratch: &Path) -> io::Result<File> {
    let mut file = tempfile::tempfile_in(scratch)?;
    let mut total = 0;
    loop {
        Demand { bytes: PIECE, files: 0 }.check(scratch)?;
        let mut piece = io::BufReader::with_capacity(128 << 10, stream.by_ref().take(PIECE));
        let copied = io::copy(&mut piece, &mut file)?;
        total += copied;
        limits::UNPACKED.check(total)?;
        if copied < PIECE {
            file.rewind()?;
            return Ok(file);
        }
    }
}

/// The rest of a file from `offset`, which several threads can read at once.
pub(crate) struct Slice<'a> {
    pub file: &'a File,
    pub offset: u64,
}

impl Read for Slice<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}
