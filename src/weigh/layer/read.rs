//! Turns the members of a tar stream into entries.

use std::io::{self, Read};

use tar::EntryType;

use super::allowances::Allowances;
use super::entry::{Entry, EntryKind, File, Kept};
use super::tar::{Member, Skip, Walk};
use super::wanted::Wanted;
use crate::record::Bytes;
use crate::weigh::limits::{self, Allowance};
use crate::weigh::needed::program::Program;
use crate::weigh::path;

pub(super) fn read_entries(stream: impl Skip, wanted: &Wanted, allowances: &Allowances) -> io::Result<Vec<Entry>> {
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
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let size = Bytes(member.sparse_size.unwrap_or(member.stored));
                let kept = keep(wanted.includes(&path), &member, walk.data(), &allowances.kept)?;
                EntryKind::File(File {
                    size,
                    mode: member.mode,
                    capabilities: member.capabilities,
                    kept: kept.map(Box::new),
                })
            }
            _ => EntryKind::Special,
        };
        entries.push(Entry { path: path.into(), kind });
    }
    entries.shrink_to_fit();
    Ok(entries)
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
