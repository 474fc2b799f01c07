//! `APKINDEX.tar.gz`: a gzip member with signatures, and then the member that they sign, which holds the index.

use std::io::{self, BufReader, Read};

use anyhow::{Context, Result, bail, ensure};
use flate2::bufread::GzDecoder;

use crate::Watch;
use crate::weigh::fs::layer::tar::Walk;
use crate::weigh::install::limits;
use crate::weigh::io::decompress::{Codec, decompress};
use crate::weigh::io::interruptible::Stoppable;
use crate::weigh::io::path;

const SIGNATURE_PREFIX: &str = ".SIGN.";
/// The tar of signatures has no end of its own.
const END_OF_TAR: [u8; 1024] = [0; 1024];

pub(super) struct Signature {
    /// Such as `RSA` or `RSA256`.
    pub scheme: String,
    /// The name of the key's file.
    pub key_name: String,
    pub bytes: Vec<u8>,
}

/// The signatures, and the compressed bytes that they sign. An archive with none is all contents.
pub(super) fn split(archive: &[u8]) -> Result<(Vec<Signature>, &[u8])> {
    ensure!(Codec::sniff(archive) == Codec::Gzip, "it is not compressed with gzip");
    let mut first_member = GzDecoder::new(archive);
    let mut tar = Vec::new();
    first_member.by_ref().take(limits::LOCAL_FILE.max).read_to_end(&mut tar)?;
    if !begins_with_signature(&tar) {
        return Ok((Vec::new(), archive));
    }
    ensure!(first_member.read(&mut [0])? == 0, "its signatures are not in a gzip member of their own");
    let mut signatures = Vec::new();
    let mut walk = Walk::new(BufReader::new(tar.chain(&END_OF_TAR[..])));
    while let Some(member) = walk.next_member()? {
        let name = path::text(&member.path);
        let parts = name.strip_prefix(SIGNATURE_PREFIX).and_then(|rest| rest.split_once('.'));
        let (scheme, key_name) = parts.with_context(|| format!("{name:.100} stands among its signatures"))?;
        let bytes = limits::LOCAL_FILE.read_all(walk.data())?;
        signatures.push(Signature { scheme: scheme.to_owned(), key_name: key_name.to_owned(), bytes });
        limits::SIGNATURES.check(signatures.len() as u64)?;
    }
    Ok((signatures, first_member.into_inner()))
}

fn begins_with_signature(tar: &[u8]) -> bool {
    let first = Walk::new(BufReader::new(tar)).next_member();
    matches!(first, Ok(Some(member)) if member.path.starts_with(SIGNATURE_PREFIX.as_bytes()))
}

/// Streams the index through `parse`.
pub(super) fn read_index(
    contents: &[u8],
    watch: &dyn Watch,
    parse: impl FnOnce(&mut dyn Read) -> Result<()>,
) -> Result<()> {
    let mut tar = Stoppable { stream: decompress(contents)?, watch }.take(limits::INDEX.max + 1);
    let found = parse_member(&mut tar, parse);
    if found.is_ok() {
        // The compressed stream's own checksum comes after the end of the tar.
        io::copy(&mut tar, &mut io::sink())?;
    }
    limits::INDEX.check(limits::INDEX.max + 1 - tar.limit())?;
    found
}

fn parse_member(tar: impl Read, parse: impl FnOnce(&mut dyn Read) -> Result<()>) -> Result<()> {
    let mut walk = Walk::new(BufReader::new(tar));
    while let Some(member) = walk.next_member()? {
        if *path::clean(&member.path) == *b"APKINDEX" {
            limits::INDEX.check(member.stored)?;
            parse(walk.data())?;
            ensure!(walk.data().limit() == 0, "it is cut short");
            return Ok(());
        }
    }
    bail!("it holds no file named APKINDEX")
}
