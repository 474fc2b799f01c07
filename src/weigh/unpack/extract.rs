//! Reads a layer for the second time, and writes the members that are in the plan.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, ensure};
use tar::EntryType;

use super::plan::{Item, Shape};
use super::root::cannot_write;
use super::sink::Sink;
use crate::Watch;
use crate::weigh::fs::layer::tar::{Member, Skip, Walk, cut_short};
use crate::weigh::fs::layer::{Attributes, Covers, TAR_BUFFER, sparse};
use crate::weigh::io::decompress::{self, Codec};
use crate::weigh::io::digest::{Digest, Hashed};
use crate::weigh::io::interruptible::{self, Stoppable};
use crate::weigh::io::limits;

/// The blob that the plan was made from.
pub(super) struct Promise<'a> {
    pub digest: &'a Digest,
    pub covers: Covers,
    pub size: u64,
}

#[derive(Debug, thiserror::Error)]
#[error("it is damaged: its contents do not match its digest")]
pub(super) struct Changed;

/// The blob is hashed again, because the plan may come from the cache and a file may have changed since.
pub(super) fn layer(
    blob: impl Read,
    promise: &Promise,
    items: &[Item],
    root: &impl Sink,
    watch: &dyn Watch,
) -> Result<()> {
    let (codec, blob) = decompress::sniff(blob.take(promise.size + 1))?;
    let algorithm = promise.digest.algorithm();
    let hash_inside = promise.covers == Covers::Unpacked && codec != Codec::Plain;
    let mut stored = Hashed::new(Stoppable { stream: blob, watch }, (!hash_inside).then_some(algorithm));
    let decoder = codec.decoder(&mut stored)?.take(limits::UNPACKED.max);
    let mut unpacked = Hashed::new(Stoppable { stream: decoder, watch }, hash_inside.then_some(algorithm));

    let mut stream = BufReader::with_capacity(TAR_BUFFER, &mut unpacked);
    let outcome = write_members(&mut stream, items, root, watch);
    if hash_inside && outcome.is_ok() {
        stream.skip(u64::MAX)?;
    }
    let inner_digest = unpacked.finish();
    if outcome.is_err() && (hash_inside || stored.failed() || watch.stop_requested()) {
        return outcome;
    }
    // A wrong digest explains a fault better than the fault's own words do.
    BufReader::with_capacity(TAR_BUFFER, &mut stored).skip(u64::MAX)?;
    ensure!(stored.count() == promise.size, Changed);
    ensure!(stored.finish().or(inner_digest).as_ref() == Some(promise.digest), Changed);
    outcome
}

fn write_members(stream: impl Skip + BufRead, items: &[Item], root: &impl Sink, watch: &dyn Watch) -> Result<()> {
    let mut walk = Walk::new(stream);
    let mut next_entry = 0;
    for item in items {
        interruptible::check(watch)?;
        for _ in next_entry..item.origin.entry {
            walk.next_member()?.ok_or(Changed)?;
        }
        next_entry = item.origin.entry + 1;
        let member = walk.next_member()?.ok_or(Changed)?;
        write_member(&member, walk.data(), item, root).with_context(|| cannot_write(&item.path))?;
    }
    Ok(())
}

fn write_member(member: &Member, data: &mut impl BufRead, item: &Item, root: &impl Sink) -> Result<()> {
    let attributes = Attributes::of(member)?;
    match &item.shape {
        &Shape::Directory(index) => root.describe_directory(index, attributes),
        &Shape::File { size } => {
            ensure!(member.sparse_size.unwrap_or(member.stored) == size, Changed);
            root.add_file(item, &attributes, |file| Ok(fill(file, member, data)?))
        }
        Shape::Symlink(target) => root.add_symlink(item, target, &attributes),
        Shape::Special if member.kind == EntryType::Fifo => root.add_fifo(item, &attributes),
        Shape::Special => Ok(()),
    }
}

/// Writes straight from the stream's own buffer.
fn fill(file: &File, member: &Member, data: &mut impl BufRead) -> io::Result<()> {
    for piece in sparse::pieces(member, data)? {
        let mut source = data.take(piece.length);
        while source.limit() > 0 {
            let offset = piece.offset + piece.length - source.limit();
            let bytes = source.fill_buf()?;
            if bytes.is_empty() {
                return Err(cut_short());
            }
            file.write_all_at(bytes, offset)?;
            let written = bytes.len();
            source.consume(written);
        }
    }
    member.sparse_size.map_or(Ok(()), |size| file.set_len(size))
}
