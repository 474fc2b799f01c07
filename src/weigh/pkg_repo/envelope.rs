//! The compressed tar in which a catalogue comes with its signatures.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read};

use anyhow::{Context, Result, ensure};
use ring::digest::SHA256;

use super::limits;
use crate::weigh::decompress::decompress;
use crate::weigh::digest::{Digest, Hashed};
use crate::weigh::layer::tar::Walk;
use crate::weigh::path;

pub(super) struct Envelope<T> {
    pub payload: T,
    /// The payload's SHA-256.
    pub digest: Digest,
    /// The other members, by name.
    pub enclosures: BTreeMap<String, Vec<u8>>,
}

/// Streams the member `name` through `parse`.
pub(super) fn open<T>(
    archive: impl Read,
    name: &str,
    mut parse: impl FnMut(&mut dyn Read) -> Result<T>,
) -> Result<Envelope<T>> {
    let mut stored = archive.take(limits::CATALOGUE.max + 1);
    let envelope = unpack(decompress(&mut stored)?, name, &mut parse);
    limits::CATALOGUE.check(limits::CATALOGUE.max + 1 - stored.limit())?;
    envelope
}

fn unpack<T>(mut tar: impl Read, name: &str, parse: &mut dyn FnMut(&mut dyn Read) -> Result<T>) -> Result<Envelope<T>> {
    let mut walk = Walk::new(BufReader::new(&mut tar));
    let (mut found, mut enclosures, mut members) = (None, BTreeMap::new(), 0);
    while let Some(member) = walk.next_member()? {
        members += 1;
        limits::MEMBERS.check(members)?;
        let member_name = path::text(&path::clean(&member.path)).into_owned();
        if member_name == name {
            ensure!(found.is_none(), "it holds {name:.100} twice");
            limits::CATALOGUE.check(member.stored)?;
            let mut hashed = Hashed::new(walk.data(), Some(&SHA256));
            let payload = parse(&mut hashed)?;
            io::copy(&mut hashed, &mut io::sink())?;
            found = hashed.finish().map(|digest| (payload, digest));
        } else {
            enclosures.insert(member_name, limits::OTHER_MEMBER.read_all(walk.data())?);
        }
    }
    // The compressed stream's own checksum comes after the end of the tar.
    limits::OTHER_MEMBER.read_all(tar)?;
    let (payload, digest) = found.with_context(|| format!("it holds no file named {name:.100}"))?;
    Ok(Envelope { payload, digest, enclosures })
}
