//! Hashes, decompresses and summarises a layer's blob in one go.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::allowances::Allowances;
use super::entry::Entry;
use super::read::read_entries;
use super::summary::Summary;
use super::tar::Skip;
use super::wanted::Wanted;
use crate::Watch;
use crate::sys::clock::thread_time;
use crate::weigh::io::decompress::{self, Codec};
use crate::weigh::io::digest::{Algorithm, Digest, Hashed, check_size};
use crate::weigh::io::interruptible::Stoppable;
use crate::weigh::io::limits::{self, Limit};
use crate::weigh::io::relay::{Relay, relay};

/// Large, because the inflater copies its 32 KiB window once for every call.
pub(crate) const TAR_BUFFER: usize = 256 << 10;

/// Which bytes a layer's digest is of. Only those are hashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Covers {
    /// The blob, as in a manifest.
    Stored,
    /// The tar stream in it, as in a `diff_id`.
    Unpacked,
}

/// What a blob turned out to be.
pub(crate) struct Scan {
    stored_bytes: u64,
    /// `None` if the bytes to hash would not decompress.
    digest: Option<Digest>,
    summary: io::Result<Arc<Summary>>,
}

impl Scan {
    /// Whether the blob is the one that was promised.
    pub fn matches(&self, digest: &Digest, stored_bytes: u64) -> bool {
        self.stored_bytes == stored_bytes && self.digest.as_ref() == Some(digest)
    }

    /// The summary, if the blob is the one that was promised.
    pub fn accept(&self, digest: &Digest, stored_bytes: u64) -> Result<Arc<Summary>> {
        check_size(self.stored_bytes, stored_bytes)?;
        if let Some(found) = &self.digest {
            digest.check(found)?;
        }
        self.summary()
    }

    /// The digest of a blob of which nothing was promised.
    pub fn digest(&self) -> Option<&Digest> {
        self.digest.as_ref()
    }

    /// The summary of such a blob.
    pub fn summary(&self) -> Result<Arc<Summary>> {
        match &self.summary {
            Ok(summary) => Ok(Arc::clone(summary)),
            Err(error) => bail!("it cannot be unpacked: {error}"),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Threads {
    One,
    /// One fetches the blob while the other unpacks it. It costs a little processor time, so it is for the blob that
    /// the run waits for.
    Two,
}

pub(crate) struct Scanner<'a> {
    pub threads: Threads,
    pub allowances: &'a Allowances,
    pub wanted: &'a Wanted,
    pub watch: &'a dyn Watch,
}

impl Scanner<'_> {
    /// Fails only when `blob` does, a limit is passed or the run is stopped. Faults in the bytes wait for
    /// [`Scan::accept`], since a wrong digest explains them better.
    pub fn scan(&self, blob: impl Read, algorithm: Algorithm, covers: Covers) -> io::Result<Scan> {
        let began = thread_time();
        let (codec, blob) = decompress::sniff(blob)?;
        let hash_inside = covers == Covers::Unpacked && codec != Codec::Plain;
        let (stored_algorithm, unpacked_algorithm) =
            if hash_inside { (None, Some(algorithm)) } else { (Some(algorithm), None) };
        let mut stored = Hashed::new(Stoppable { stream: blob, watch: self.watch }, stored_algorithm);
        let unpack = |stream: &mut dyn BufRead| self.unpack(stream, codec, unpacked_algorithm);
        let Relay { consumed, fed, helper_time } = match self.threads {
            Threads::One => Relay::on_this_thread(&mut stored, unpack),
            Threads::Two => relay(&mut stored, unpack),
        };
        let (entries, inner_digest) = match (consumed, fed) {
            (Err(error), _) if is_over_a_limit(&error) => return Err(error),
            (_, Err(error)) => return Err(error),
            (Err(error), _) if stored.failed() || self.watch.stop_requested() => return Err(error),
            (Err(error), _) => (Err(error), None),
            (Ok((entries, inner_digest)), _) => (Ok(entries), inner_digest),
        };
        // The digest also covers whatever follows the end of the tar.
        BufReader::new(&mut stored).skip(u64::MAX)?;

        let unpack_ms = (thread_time().saturating_sub(began) + helper_time).into();
        let (stored_bytes, compressed) = (stored.count(), codec != Codec::Plain);
        let summary = entries.map(|entries| Arc::new(Summary { entries, stored_bytes, compressed, unpack_ms }));
        Ok(Scan { stored_bytes, digest: stored.finish().or(inner_digest), summary })
    }

    /// The entries, and the digest of the tar stream if there is an algorithm for it.
    fn unpack(
        &self,
        stored: &mut dyn BufRead,
        codec: Codec,
        algorithm: Option<Algorithm>,
    ) -> io::Result<(Vec<Entry>, Option<Digest>)> {
        // A few stored bytes can unpack for a long time, so this stream can be stopped too.
        let stream = Stoppable { stream: codec.decoder_of_buffered(stored)?, watch: self.watch };
        let mut unpacked = Hashed::new(stream, algorithm);
        let entries = read_entries(BufReader::with_capacity(TAR_BUFFER, &mut unpacked), self.wanted, self.allowances)?;
        if algorithm.is_some() {
            let trailing_bytes = BufReader::new(&mut unpacked).skip(limits::UNPACKED.max)?;
            self.allowances.unpacked.draw(trailing_bytes)?;
        }
        Ok((entries, unpacked.finish()))
    }
}

fn is_over_a_limit(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|cause| cause.is::<Limit>())
}
