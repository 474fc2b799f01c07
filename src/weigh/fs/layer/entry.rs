//! What is kept of one member of a layer, or of one name in a directory.

use serde::{Deserialize, Serialize};

use super::capabilities::Capabilities;
use crate::record::Bytes;
use crate::weigh::fs::declared::Declared;
use crate::weigh::fs::fingerprint::Fingerprint;
use crate::weigh::fs::program::Program;

#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    /// As `path::clean` leaves it.
    pub path: Box<[u8]>,
    pub kind: EntryKind,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum EntryKind {
    Directory,
    File(File),
    Symlink(Box<[u8]>),
    /// Another name for what is at this clean path.
    HardLink(Box<[u8]>),
    /// A device, socket or FIFO.
    Special,
    /// Something in a `dir:` root that could not be looked into.
    Unreadable,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct File {
    pub size: Bytes,
    pub mode: u32,
    pub capabilities: Capabilities,
    pub kept: Option<Box<Kept>>,
    pub declared: Option<Box<Declared>>,
    /// `None` for a small or a sparse file.
    pub fingerprint: Option<Fingerprint>,
}

impl File {
    pub(crate) fn unread(size: Bytes, mode: u32, capabilities: Capabilities) -> Self {
        Self { size, mode, capabilities, kept: None, declared: None, fingerprint: None }
    }

    fn held_bytes(&self) -> u64 {
        let kept = match self.kept.as_deref() {
            Some(Kept::Whole(contents)) => contents.len() as u64,
            Some(Kept::Program(program)) => program.held_bytes(),
            None => 0,
        };
        kept + self.declared.as_deref().map_or(0, Declared::held_bytes)
    }
}

/// What was kept of a file's contents.
#[derive(Serialize, Deserialize)]
pub(crate) enum Kept {
    Whole(Vec<u8>),
    Program(Program),
}

impl Entry {
    /// About how much memory its path and its kept contents take.
    pub(super) fn held_bytes(&self) -> u64 {
        let contents = match &self.kind {
            EntryKind::Symlink(target) | EntryKind::HardLink(target) => target.len() as u64,
            EntryKind::File(file) => file.held_bytes(),
            _ => 0,
        };
        self.path.len() as u64 + contents
    }
}
