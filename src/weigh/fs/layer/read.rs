//! Turns the members of a tar stream into entries.

use std::io::{self, BufRead, Read};

use tar::EntryType;

use super::allowances::Allowances;
use super::entry::{Entry, EntryKind, File, Kept};
use super::tap::{Onlookers, Tap};
use super::tar::{Member, Skip, Walk};
use super::wanted::Wanted;
use crate::record::Bytes;
use crate::weigh::fs::declared::{self, Lookout, Role, store};
use crate::weigh::fs::fingerprint::{Fingerprint, Fingerprinter};
use crate::weigh::fs::program::Program;
use crate::weigh::io::limits::{self, Allowance};
use crate::weigh::io::path;

pub(super) fn read_entries(
    stream: impl Skip + BufRead,
    wanted: &Wanted,
    allowances: &Allowances,
) -> io::Result<Vec<Entry>> {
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
                EntryKind::File(read_file(&path, &member, walk.data(), wanted, &allowances.kept)?)
            }
            _ => EntryKind::Special,
        };
        entries.push(Entry { path: path.into(), kind });
    }
    entries.shrink_to_fit();
    Ok(entries)
}

fn read_file(
    path: &[u8],
    member: &Member,
    mut data: impl BufRead,
    wanted: &Wanted,
    memory: &Allowance,
) -> io::Result<File> {
    let mut file = File::unread(Bytes(member.sparse_size.unwrap_or(member.stored)), member.mode, member.capabilities);
    if member.sparse_size.is_some() {
        return Ok(file);
    }
    let mut head = Vec::with_capacity(member.stored.min(Lookout::HEAD_BYTES) as usize);
    data.by_ref().take(Lookout::HEAD_BYTES).read_to_end(&mut head)?;
    let onlookers = Onlookers {
        fingerprinter: (member.stored >= Fingerprint::SMALLEST_FILE).then(Fingerprinter::default),
        lookout: Lookout::for_program(&head, member.stored),
    };
    let is_whole = wanted.includes(path);
    let role = Role::of(path).filter(|_| !is_whole && onlookers.lookout.is_none());
    let mut tap = Tap::new(head.as_slice().chain(data), onlookers);
    let mut declared = role.and_then(|role| declared::read(role, path::split(path).1, member.stored, &mut tap));
    let kept = match role {
        // A Java archive may begin with the script that runs it.
        Some(_) => keep_first_line(&head, memory),
        None if !is_whole && store::may_be_manifest(path, member.stored, &head) => {
            declared = store::read(&mut tap);
            Ok(None)
        }
        None => keep(is_whole, member, &mut tap, memory),
    };
    let Onlookers { fingerprinter, lookout } = tap.finish()?;
    declared = declared.or(lookout.and_then(Lookout::finish));
    memory.draw(declared.as_ref().map_or(0, |declared| declared.held_bytes()))?;
    file.kept = kept?.map(Box::new);
    file.declared = declared.map(Box::new);
    file.fingerprint = fingerprinter.map(|fingerprinter| fingerprinter.finish());
    Ok(file)
}

fn keep_first_line(head: &[u8], memory: &Allowance) -> io::Result<Option<Kept>> {
    let Some(Program::Script(mut script)) = Program::read(head)? else { return Ok(None) };
    script.commands = None;
    memory.draw(script.line.len() as u64)?;
    Ok(Some(Kept::Program(Program::Script(script))))
}

fn keep(whole: bool, member: &Member, mut data: impl Read, memory: &Allowance) -> io::Result<Option<Kept>> {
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
