//! All that is kept of a layer. It is what the cache stores.

use serde::{Deserialize, Serialize};

use super::entry::{Entry, EntryKind, File};
use super::wanted::Wanted;
use crate::record::{Bytes, Millis};
use crate::weigh::io::path;

/// Raised whenever a summary's layout or meaning changes, so that older cached ones go unused.
pub(crate) const SUMMARY_FORMAT: u32 = 4;

#[derive(Serialize, Deserialize)]
pub(crate) struct Summary {
    /// In the archive's order.
    pub entries: Vec<Entry>,
    pub stored_bytes: u64,
    pub compressed: bool,
    pub unpack_ms: Millis,
}

impl Summary {
    pub(crate) fn keeps(&self, wanted: &Wanted) -> bool {
        let not_kept = |entry: &&Entry| matches!(entry.kind, EntryKind::File(File { kept: None, .. }));
        wanted.paths.is_empty() || !self.entries.iter().filter(not_kept).any(|entry| wanted.paths.contains(&entry.path))
    }

    pub(crate) fn file_bytes(&self) -> Bytes {
        let size = |entry: &Entry| match &entry.kind {
            EntryKind::File(file) if !path::is_whiteout(&entry.path) => file.size,
            _ => Bytes(0),
        };
        self.entries.iter().map(size).sum()
    }
}
