//! SQLite's write-ahead log, applied in memory: SQLite itself reads one only from a file system.
//! The format is in <https://sqlite.org/fileformat2.html#the_write_ahead_log>.

use std::collections::HashMap;
use std::io::{self, Read};

use anyhow::{Result, ensure};

const LOG_HEADER: usize = 32;
const FRAME_HEADER: usize = 24;

/// The two bytes of a database's header that are 2 when it uses a log, and 1 when not.
const JOURNAL_MODE: [usize; 2] = [18, 19];

/// Reads as the database would after a checkpoint, and out of WAL mode.
pub(super) struct Checkpointed<'a> {
    main: &'a [u8],
    log: Commits<'a>,
    position: usize,
}

/// What a log's complete transactions did.
struct Commits<'a> {
    page_size: usize,
    database_size: usize,
    /// By page number, which starts at 1.
    pages: HashMap<usize, &'a [u8]>,
}

impl<'a> Checkpointed<'a> {
    pub fn new(main: &'a [u8], log: &'a [u8]) -> Result<Self> {
        ensure!(main.starts_with(b"SQLite format 3\0"), "it is not an SQLite database");
        let no_log = Commits { page_size: main.len(), database_size: main.len(), pages: HashMap::new() };
        let commits = replay(log).unwrap_or(no_log);
        ensure!(commits.database_size <= main.len() + log.len(), "its -wal file counts pages that do not exist");
        Ok(Self { main, log: commits, position: 0 })
    }

    pub fn size(&self) -> usize {
        self.log.database_size
    }
}

impl Read for Checkpointed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position == self.size() {
            return Ok(0);
        }
        let page_size = self.log.page_size;
        let (index, offset) = (self.position / page_size, self.position % page_size);
        let page = self.log.pages.get(&(index + 1)).copied().or_else(|| self.main.chunks_exact(page_size).nth(index));
        let page = page.ok_or_else(|| io::Error::other("a page is in neither the database nor its -wal file"))?;
        let length = (&page[offset..]).read(buffer)?;
        for at in JOURNAL_MODE.iter().filter_map(|at| at.checked_sub(self.position)).filter(|&at| at < length) {
            buffer[at] = 1;
        }
        self.position += length;
        Ok(length)
    }
}

/// `None` when the log commits nothing. Like SQLite, this stops at the first frame that is stale or torn.
fn replay(log: &[u8]) -> Option<Commits<'_>> {
    let (header, frames) = log.split_at_checked(LOG_HEADER)?;
    let decode = match word(header, 0) {
        0x377f_0682 => u32::from_le_bytes,
        0x377f_0683 => u32::from_be_bytes,
        _ => return None,
    };
    let page_size = word(header, 8) as usize;
    let mut sum = checksum([0, 0], &header[..24], decode);
    if !(512..=65536).contains(&page_size) || sum != [word(header, 24), word(header, 28)] {
        return None;
    }
    let mut commits = Commits { page_size, database_size: 0, pages: HashMap::new() };
    let mut pending = Vec::new();
    for frame in frames.chunks_exact(FRAME_HEADER + page_size) {
        let page = &frame[FRAME_HEADER..];
        sum = checksum(checksum(sum, &frame[..8], decode), page, decode);
        if frame[8..16] != header[16..24] || sum != [word(frame, 16), word(frame, 20)] {
            break;
        }
        pending.push((word(frame, 0) as usize, page));
        if let pages_after_commit @ 1.. = word(frame, 4) as usize {
            commits.pages.extend(pending.drain(..));
            commits.database_size = pages_after_commit.saturating_mul(page_size);
        }
    }
    (commits.database_size > 0).then_some(commits)
}

fn word(header: &[u8], at: usize) -> u32 {
    u32::from_be_bytes([header[at], header[at + 1], header[at + 2], header[at + 3]])
}

fn checksum(start: [u32; 2], bytes: &[u8], decode: fn([u8; 4]) -> u32) -> [u32; 2] {
    let (pairs, _) = bytes.as_chunks::<4>().0.as_chunks::<2>();
    pairs.iter().fold(start, |[first, second], &[a, b]| {
        let first = first.wrapping_add(decode(a)).wrapping_add(second);
        [first, second.wrapping_add(decode(b)).wrapping_add(first)]
    })
}
