//! A hash of every byte of a file, by which its copies are found.

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

/// 128 bits of XXH3, which takes a small part of the time that inflating the same bytes does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Fingerprint([u8; 16]);

impl Fingerprint {
    /// A copy of a smaller file is not worth naming.
    pub(crate) const SMALLEST_FILE: u64 = 4096;
}

#[derive(Default)]
pub(crate) struct Fingerprinter(XxHash3_128);

impl Fingerprinter {
    pub(crate) fn see(&mut self, bytes: &[u8]) {
        self.0.write(bytes);
    }

    pub(crate) fn finish(&self) -> Fingerprint {
        Fingerprint(self.0.finish_128().to_le_bytes())
    }
}
