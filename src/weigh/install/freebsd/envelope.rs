//! The compressed tar in which a catalogue comes with its signatures.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read};

use anyhow::{Context, Result, ensure};
use ring::digest::SHA256;

use super::limits;
use crate::Watch;
use crate::weigh::fs::layer::tar::Walk;
use crate::weigh::io::decompress::decompress;
use crate::weigh::io::digest::{Digest, Hashed};
use crate::weigh::io::interruptible::Stoppable;
use crate::weigh::io::path;

pub(super) struct Envelope<T> {
    pub payload: T,
    pub seal: Seal,
}

/// All that it takes to check the signatures.
pub(super) struct Seal {
    /// Of the payload.
    pub sha256: Digest,
    /// Of the payload, if that was asked for.
    pub blake2b: Option<blake2b_simd::Hash>,
    /// The other members, by name.
    pub enclosures: BTreeMap<String, Vec<u8>>,
}

/// The member to read.
#[derive(Clone, Copy)]
pub(super) struct Payload<'a> {
    pub name: &'a str,
    pub wants_blake2b: bool,
}

type Parse<'a, T> = &'a mut dyn FnMut(&mut dyn Read) -> Result<T>;

/// Streams the payload through `parse`.
pub(super) fn open<T>(
    archive: impl Read,
    payload: Payload,
    watch: &dyn Watch,
    mut parse: impl FnMut(&mut dyn Read) -> Result<T>,
) -> Result<Envelope<T>> {
    let most = limits::CATALOGUE.max + 1;
    let mut stored = archive.take(most);
    let tar = Stoppable { stream: decompress(&mut stored)?, watch };
    let envelope = unpack(tar, payload, &mut parse);
    limits::CATALOGUE.check(most - stored.limit())?;
    envelope
}

fn unpack<T>(mut tar: impl Read, wanted: Payload, parse: Parse<T>) -> Result<Envelope<T>> {
    let name = wanted.name;
    let mut walk = Walk::new(BufReader::new(&mut tar));
    let mut blake2b = wanted.wants_blake2b.then(blake2b_simd::State::new);
    let mut found = None;
    let mut enclosures = BTreeMap::new();
    let mut members = 0;
    while let Some(member) = walk.next_member()? {
        members += 1;
        limits::MEMBERS.check(members)?;
        let member_name = path::text(&path::clean(&member.path)).into_owned();
        if member_name == name {
            ensure!(found.is_none(), "it holds {name:.100} twice");
            limits::CATALOGUE.check(member.stored)?;
            let contents = WithBlake2b { stream: walk.data(), state: blake2b.as_mut() };
            let mut hashed = Hashed::new(contents, Some(&SHA256));
            let payload = parse(&mut hashed)?;
            io::copy(&mut hashed, &mut io::sink())?;
            found = hashed.finish().map(|sha256| (payload, sha256));
        } else {
            enclosures.insert(member_name, limits::OTHER_MEMBER.read_all(walk.data())?);
        }
    }
    // The compressed stream's own checksum comes after the end of the tar.
    limits::OTHER_MEMBER.read_all(tar)?;
    let (payload, sha256) = found.with_context(|| format!("it holds no file named {name:.100}"))?;
    let blake2b = blake2b.map(|state| state.finalize());
    Ok(Envelope { payload, seal: Seal { sha256, blake2b, enclosures } })
}

struct WithBlake2b<'a, R> {
    stream: R,
    state: Option<&'a mut blake2b_simd::State>,
}

impl<R: Read> Read for WithBlake2b<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        if let Some(state) = &mut self.state {
            state.update(&buffer[..count]);
        }
        Ok(count)
    }
}
