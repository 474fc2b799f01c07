//! The layers of a Windows image, whose names are compared as NTFS compares them.

use super::entry::{Entry, EntryKind, File};
use crate::weigh::io::path;

/// The same entries, spelled so that two names for one file are equal. What was kept of the files is left behind.
pub(crate) fn normalise(entries: &[Entry]) -> Vec<Entry> {
    let normalise_entry = |entry: &Entry| {
        let kind = match &entry.kind {
            EntryKind::Directory => EntryKind::Directory,
            EntryKind::File(file) => EntryKind::File(File { kept: None, declared: None, ..*file }),
            EntryKind::Symlink(target) => EntryKind::Symlink(fold(target).into()),
            EntryKind::HardLink(target) => EntryKind::HardLink(path::clean(&fold(target)).into()),
            EntryKind::Special => EntryKind::Special,
            EntryKind::Unreadable => EntryKind::Unreadable,
        };
        Entry { path: path::clean(&fold(&entry.path)).into(), kind }
    };
    entries.iter().map(normalise_entry).collect()
}

/// In lower case, with forward slashes.
fn fold(path: &[u8]) -> Vec<u8> {
    let mut folded = Vec::with_capacity(path.len());
    for chunk in path.utf8_chunks() {
        let lowered: String = chunk.valid().chars().flat_map(char::to_lowercase).collect();
        folded.extend(lowered.replace('\\', "/").bytes());
        folded.extend(chunk.invalid());
    }
    folded
}
