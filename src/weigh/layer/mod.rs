//! One pass over a layer, which keeps all that any figure needs and lets the rest go by.

mod capabilities;
mod scan;
pub(super) mod tar;
pub(super) mod windows;

use std::io::{self, Read};

use ::tar::EntryType;
use serde::{Deserialize, Serialize};

use self::tar::{Member, Skip, Walk};
use super::limits::{self, Allowance};
use super::needed::{self, Program};
use super::{packages, path};
use crate::record::{Bytes, Millis};
pub(super) use capabilities::Capabilities;
pub(super) use scan::{Covers, Scan, Scanner, thread_time};

/// Raised whenever a summary's layout or meaning changes, so that older cached ones go unused.
pub(super) const SUMMARY_FORMAT: u32 = 2;

#[derive(Serialize, Deserialize)]
pub(super) struct Summary {
    /// In the archive's order.
    pub entries: Vec<Entry>,
    pub stored_bytes: u64,
    pub compressed: bool,
    pub unpack_ms: Millis,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    /// As [`path::clean`] leaves it.
    pub path: Box<[u8]>,
    pub kind: EntryKind,
}

#[derive(Serialize, Deserialize)]
pub(super) enum EntryKind {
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
pub(super) struct File {
    pub size: Bytes,
    pub mode: u32,
    pub capabilities: Capabilities,
    pub kept: Option<Box<Kept>>,
}

/// What was kept of a file's contents.
#[derive(Serialize, Deserialize)]
pub(super) enum Kept {
    Whole(Vec<u8>),
    Program(Program),
}

/// The paths of files to keep whole although their names do not call for it.
pub(super) type Wanted = foldhash::HashSet<Box<[u8]>>;

/// The limits that the layers of one image share.
pub(super) struct Allowances {
    pub files: Allowance,
    pub kept: Allowance,
    pub unpacked: Allowance,
    /// The members of the archive around them, if there is one.
    pub stored: Allowance,
}

impl Allowances {
    /// Draws the memory that reading this layer would have.
    pub(super) fn draw_for(&self, summary: &Summary) -> io::Result<()> {
        let held = |entry: &Entry| {
            entry.path.len() as u64
                + match &entry.kind {
                    EntryKind::Symlink(target) | EntryKind::HardLink(target) => target.len() as u64,
                    EntryKind::File(File { kept: Some(kept), .. }) => match &**kept {
                        Kept::Whole(contents) => contents.len() as u64,
                        Kept::Program(program) => program.held_bytes(),
                    },
                    _ => 0,
                }
        };
        self.files.draw(summary.entries.len() as u64)?;
        self.kept.draw(summary.entries.iter().map(held).sum())
    }
}

impl Default for Allowances {
    fn default() -> Self {
        let [files, kept, unpacked, stored] =
            [limits::FILES, limits::KEPT, limits::UNPACKED, limits::UNPACKED].map(Allowance::new);
        Self { files, kept, unpacked, stored }
    }
}

impl Summary {
    pub(super) fn keeps(&self, wanted: &Wanted) -> bool {
        let not_kept = |entry: &&Entry| matches!(entry.kind, EntryKind::File(File { kept: None, .. }));
        wanted.is_empty() || !self.entries.iter().filter(not_kept).any(|entry| wanted.contains(&entry.path))
    }

    pub(super) fn file_bytes(&self) -> Bytes {
        let size = |entry: &Entry| match &entry.kind {
            EntryKind::File(file) if !path::is_whiteout(&entry.path) => file.size,
            _ => Bytes(0),
        };
        self.entries.iter().map(size).sum()
    }
}

fn read_entries(stream: impl Skip, wanted: &Wanted, allowances: &Allowances) -> io::Result<Vec<Entry>> {
    let mut walk = Walk::new(stream);
    let mut entries = Vec::new();
    while let Some(member) = walk.next_member()? {
        allowances.files.draw(1)?;
        allowances.kept.draw((member.path.len() + member.link.len()) as u64)?;
        allowances.unpacked.draw(member.stored.saturating_add(member.header_bytes))?;
        let path = path::clean(&member.path);
        let kind = match member.kind {
            EntryType::Directory => EntryKind::Directory,
            EntryType::Symlink => EntryKind::Symlink(member.link.into()),
            EntryType::Link => EntryKind::HardLink(path::clean(&member.link).into()),
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => EntryKind::File(File {
                size: Bytes(member.sparse_size.unwrap_or(member.stored)),
                mode: member.mode,
                capabilities: member.capabilities,
                kept: keep(is_read_whole(&path) || wanted.contains(&path[..]), &member, walk.data(), &allowances.kept)?
                    .map(Box::new),
            }),
            _ => EntryKind::Special,
        };
        entries.push(Entry { path: path.into(), kind });
    }
    entries.shrink_to_fit();
    Ok(entries)
}

/// Whether some figure may need all of the file at this path.
pub(super) fn is_read_whole(path: &[u8]) -> bool {
    packages::is_database_file(path) || needed::is_loader_file(path)
}

fn keep(whole: bool, member: &Member, mut data: impl Read, memory: &Allowance) -> io::Result<Option<Kept>> {
    if member.sparse_size.is_some() {
        return Ok(None);
    }
    if whole && member.stored <= limits::DATABASE.max {
        memory.draw(member.stored)?;
        let mut contents = Vec::with_capacity(member.stored as usize);
        data.read_to_end(&mut contents)?;
        return Ok(Some(Kept::Whole(contents)));
    }
    let Some(program) = Program::read(data)? else { return Ok(None) };
    memory.draw(program.held_bytes())?;
    Ok(Some(Kept::Program(program)))
}
