//! Bounded reads of the binary stores.

use anyhow::{Result, bail};

/// Receives each package's header.
pub(super) type TakeHeader<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// `length` bytes from `start`.
pub(super) fn span(bytes: &[u8], start: usize, length: usize) -> Result<&[u8]> {
    match bytes.get(start..).and_then(|rest| rest.get(..length)) {
        Some(span) => Ok(span),
        None => bail!("it is cut short or damaged: a record lies past the end"),
    }
}

#[derive(Clone, Copy)]
pub(super) enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    /// The unsigned number of `width` bytes, at most four, at `start`.
    pub fn number(self, bytes: &[u8], start: usize, width: usize) -> Result<usize> {
        let digits = span(bytes, start, width)?.iter();
        let append = |number: usize, &byte: &u8| number << 8 | usize::from(byte);
        Ok(match self {
            Self::Little => digits.rev().fold(0, append),
            Self::Big => digits.fold(0, append),
        })
    }
}
