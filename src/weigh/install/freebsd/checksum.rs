//! A catalogue's `sum`, which vouches for a package's archive.

use std::io::{self, Read};

use ring::digest;

const BASE32: &[u8; 32] = b"ybndrfg8ejkmcpqxot1uwisza345h769";

/// Hashes and counts what is read through it.
pub(super) struct Summed<'a, R> {
    archive: R,
    expected: Option<(Hash, &'a str)>,
    pub bytes: u64,
}

enum Hash {
    Sha256Base32(digest::Context),
    Sha256Hex(digest::Context),
    Blake2Base32(blake2b_simd::State),
}

impl<'a, R> Summed<'a, R> {
    pub fn new(archive: R, sum: Option<&'a str>) -> Self {
        Self { archive, expected: sum.and_then(parse), bytes: 0 }
    }

    /// Whether what was read has the sum, or `None` if there is no sum of a known kind.
    pub fn holds(self) -> Option<bool> {
        let (hash, expected) = self.expected?;
        let found = match hash {
            Hash::Sha256Base32(hash) => base32(hash.finish().as_ref()),
            Hash::Sha256Hex(hash) => hex::encode(hash.finish()),
            Hash::Blake2Base32(hash) => base32(hash.finalize().as_bytes()),
        };
        Some(found.eq_ignore_ascii_case(expected))
    }
}

impl<R: Read> Read for Summed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.archive.read(buffer)?;
        self.bytes += count as u64;
        match &mut self.expected {
            Some((Hash::Sha256Base32(hash) | Hash::Sha256Hex(hash), _)) => hash.update(&buffer[..count]),
            Some((Hash::Blake2Base32(hash), _)) => {
                hash.update(&buffer[..count]);
            }
            None => {}
        }
        Ok(count)
    }
}

/// A fresh hash of the kind that `sum` names, and the digits to expect of it. A bare sum is of kind 1.
fn parse(sum: &str) -> Option<(Hash, &str)> {
    let (kind, digits) = sum.split_once('$').unwrap_or(("1", sum));
    let hash = match kind {
        "0" => Hash::Sha256Base32(digest::Context::new(&digest::SHA256)),
        "1" => Hash::Sha256Hex(digest::Context::new(&digest::SHA256)),
        "2" => Hash::Blake2Base32(blake2b_simd::State::new()),
        _ => return None,
    };
    Some((hash, digits))
}

/// pkg's own base 32, which takes the lowest bits first.
fn base32(bytes: &[u8]) -> String {
    let mut text = String::new();
    for bit in (0..bytes.len() * 8).step_by(5) {
        let low = bytes[bit / 8];
        let high = bytes.get(bit / 8 + 1).copied().unwrap_or(0);
        let digit = (u16::from_le_bytes([low, high]) >> (bit % 8)) & 31;
        text.push(char::from(BASE32[usize::from(digit)]));
    }
    text
}
