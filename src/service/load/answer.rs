//! What a reader of answers can find.

use std::io;

/// A head or a line that is longer than this is not one.
pub const LONGEST_HEAD: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    More,
    /// The answer is whole and good, and the connection can carry another.
    Whole,
    /// The answer is whole and good, and is the connection's last.
    Last,
}

/// Why a request counts as an error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Wrong {
    #[error("it answers with status {0}")]
    Status(u16),
    #[error("it answers {0}")]
    ErrorReply(String),
    #[error("its answer is not {0}; choose another --load")]
    Garbled(&'static str),
    #[error("its answer is cut short")]
    Short,
    #[error("it closes the connection without an answer")]
    Closed,
    #[error("the connection fails: {0}")]
    Connection(io::ErrorKind),
}

impl From<io::Error> for Wrong {
    fn from(error: io::Error) -> Self {
        Self::Connection(error.kind())
    }
}

impl Wrong {
    /// A service that is still starting may do this for a long time.
    pub fn may_pass(&self) -> bool {
        match self {
            Self::ErrorReply(words) => matches!(words.split(' ').next(), Some("LOADING" | "BUSY")),
            _ => !matches!(self, Self::Status(..500) | Self::Garbled(_)),
        }
    }
}

/// Moves `bytes` to `line`, as far as the end of a line. Returns whether it got there.
pub fn take_line(bytes: &mut &[u8], line: &mut Vec<u8>, protocol: &'static str) -> Result<bool, Wrong> {
    let end = memchr::memchr(b'\n', bytes);
    let (taken, rest) = bytes.split_at(end.map_or(bytes.len(), |end| end + 1));
    line.extend(taken);
    *bytes = rest;
    if line.len() > LONGEST_HEAD { Err(Wrong::Garbled(protocol)) } else { Ok(end.is_some()) }
}

/// Passes over as many as `left` bytes. Returns whether none is left.
pub fn skip(bytes: &mut &[u8], left: &mut u64) -> bool {
    let count = (*left).min(bytes.len() as u64);
    *bytes = &bytes[count as usize..];
    *left -= count;
    *left == 0
}
