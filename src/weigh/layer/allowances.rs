//! How much the layers of one image may take together.

use std::io;

use super::entry::Entry;
use super::summary::Summary;
use crate::weigh::limits::{self, Allowance};

/// The limits that the layers of one image share.
pub(in crate::weigh) struct Allowances {
    pub files: Allowance,
    pub kept: Allowance,
    pub unpacked: Allowance,
    /// The members of the archive around them, if there is one.
    pub stored: Allowance,
}

impl Allowances {
    /// Draws the memory that reading this layer would have.
    pub(in crate::weigh) fn draw_for(&self, summary: &Summary) -> io::Result<()> {
        self.files.draw(summary.entries.len() as u64)?;
        self.kept.draw(summary.entries.iter().map(Entry::held_bytes).sum())
    }
}

impl Default for Allowances {
    fn default() -> Self {
        let [files, kept, unpacked, stored] =
            [limits::FILES, limits::KEPT, limits::UNPACKED, limits::UNPACKED].map(Allowance::new);
        Self { files, kept, unpacked, stored }
    }
}
