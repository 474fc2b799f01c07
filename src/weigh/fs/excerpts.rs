//! Looks back into an ELF file that can only be read forward, without holding all of it.
//!
//! The dynamic section says where the names of libraries are, but comes after them, at times by
//! a hundred megabytes. So on the way there, this keeps the start of the file and whatever lies
//! near a `.so`. Every linker puts the search paths among those names.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::weigh::io::{limits, path};

const CHUNK: u64 = 16 << 10;
const HEAD_CHUNKS: u64 = 8;
const MOST_CHUNKS: usize = 512;

static LIBRARY_SUFFIX: LazyLock<Finder> = LazyLock::new(|| Finder::new(b".so"));

pub(crate) struct Excerpts<R> {
    file: R,
    /// By index. The last one read is always here, until the next shows whether it is worth keeping.
    chunks: BTreeMap<u64, Vec<u8>>,
    next: u64,
    /// Chunks below this index are kept for good, if they were kept at all.
    keep_below: u64,
    spare: Vec<u8>,
    ended: bool,
}

impl<R: Read> Excerpts<R> {
    pub(crate) fn new(file: R) -> Self {
        Self { file, chunks: BTreeMap::new(), next: 0, keep_below: HEAD_CHUNKS, spare: Vec::new(), ended: false }
    }

    /// Up to `length` bytes from `offset`: fewer if the file ends, or if they went by and were not kept.
    pub(crate) fn bytes(&mut self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut found = Vec::new();
        let mut start = (offset % CHUNK) as usize;
        for index in offset / CHUNK.. {
            while self.next <= index && !self.ended {
                self.advance()?;
            }
            self.keep_below = self.keep_below.max(self.next);
            let Some(part) = self.chunks.get(&index).and_then(|chunk| chunk.get(start..)) else { break };
            found.extend_from_slice(&part[..part.len().min(length - found.len())]);
            if found.len() == length {
                break;
            }
            start = 0;
        }
        Ok(found)
    }

    /// The NUL-terminated text at `offset`.
    pub(crate) fn text(&mut self, offset: u64) -> io::Result<Option<String>> {
        let bytes = self.bytes(offset, limits::PATH.max as usize)?;
        Ok(memchr::memchr(0, &bytes).map(|end| path::text(&bytes[..end]).into_owned()))
    }

    fn advance(&mut self) -> io::Result<()> {
        let mut chunk = std::mem::take(&mut self.spare);
        chunk.resize(CHUNK as usize, 0);
        let mut filled = 0;
        while filled < chunk.len() && !self.ended {
            let count = self.file.read(&mut chunk[filled..])?;
            self.ended = count == 0;
            filled += count;
        }
        chunk.truncate(filled);

        if self.next + 1 >= HEAD_CHUNKS && self.chunks.len() < MOST_CHUNKS && names_a_library(&chunk) {
            self.keep_below = self.next + 2;
        }
        if self.next > self.keep_below {
            self.spare = self.chunks.remove(&(self.next - 1)).unwrap_or_default();
        }
        self.chunks.insert(self.next, chunk);
        self.next += 1;
        Ok(())
    }
}

fn names_a_library(chunk: &[u8]) -> bool {
    let cut_in_two = chunk.ends_with(b".") || chunk.ends_with(b".s");
    cut_in_two || LIBRARY_SUFFIX.find_iter(chunk).any(|at| matches!(chunk.get(at + 3), None | Some(0 | b'.')))
}
