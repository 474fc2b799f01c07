//! OpenPGP's packets, and the fields within them.

use anyhow::{Context, Result, bail};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tag {
    Signature,
    PrimaryKey,
    Subkey,
    Other,
}

/// Calls `take` with the tag and body of each packet.
pub(super) fn each(packets: &[u8], mut take: impl FnMut(Tag, &[u8]) -> Result<()>) -> Result<()> {
    let mut fields = Fields(packets);
    while !fields.0.is_empty() {
        let (number, length) = match fields.byte()? {
            first @ 0xc0.. => (first & 0x3f, fields.length(224)?),
            first @ 0x80.. if first & 3 != 3 => (first >> 2 & 0xf, fields.number(1 << (first & 3))?),
            _ => bail!("it holds something other than keys and signatures"),
        };
        let tag = match number {
            2 => Tag::Signature,
            6 => Tag::PrimaryKey,
            14 => Tag::Subkey,
            _ => Tag::Other,
        };
        take(tag, fields.bytes(length)?)?;
    }
    Ok(())
}

/// What is still to be read of a packet.
pub(super) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).context("a packet is cut short")
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.bytes(1)?[0])
    }

    /// A number of up to four bytes.
    pub fn number(&mut self, width: usize) -> Result<usize> {
        Ok(self.bytes(width)?.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    /// Bytes that follow their count, which has `width` bytes.
    pub fn counted(&mut self, width: usize) -> Result<&'a [u8]> {
        let count = self.number(width)?;
        self.bytes(count)
    }

    /// A large integer, which follows the count of its bits.
    pub fn integer(&mut self) -> Result<&'a [u8]> {
        let bits = self.number(2)?;
        self.bytes(bits.div_ceil(8))
    }

    /// A length of one, two or five bytes. One whose first byte is from `partial_from` to 254 is that of a part.
    pub fn length(&mut self, partial_from: u8) -> Result<usize> {
        match self.byte()? {
            first @ ..192 => Ok(first.into()),
            255 => self.number(4),
            first if first < partial_from => Ok((usize::from(first - 192) << 8) + self.number(1)? + 192),
            _ => bail!("it holds something other than keys and signatures"),
        }
    }
}
