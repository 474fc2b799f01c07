//! The layers of a Windows image, whose names are compared as NTFS compares them.

use super::{Entry, File, Kind};
use crate::weigh::path;

/// The same entries, spelled so that two names for one file are equal. What was kept of the files is left behind.
pub(in crate::weigh) fn normalise(entries: &[Entry]) -> Vec<Entry> {
    let normalise_entry = |entry: &Entry| {
        let kind = match &entry.kind {
            Kind::Directory => Kind::Directory,
            Kind::File(file) => Kind::File(File { kept: None, ..*file }),
            Kind::Symlink(target) => Kind::Symlink(fold(target).into()),
            Kind::HardLink(target) => Kind::HardLink(path::clean(&fold(target)).into()),
            Kind::Special => Kind::Special,
            Kind::Unreadable => Kind::Unreadable,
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
