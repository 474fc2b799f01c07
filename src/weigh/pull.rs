//! Reads an image's layers side by side, but for those whose summaries are at hand.

use std::cmp::Reverse;
use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;

use super::digest::check_size;
use super::interruptible;
use super::layer::{Allowances, Scan, Scanner, Summary, Wanted};
use super::source::{Contents, LayerBlob, NotTheBlob, Store};
use super::summaries::Summaries;
use crate::Watch;

/// At least four, because a download mostly waits; at most eight, because each holds a decoder's window.
const THREADS: std::ops::RangeInclusive<usize> = 4..=8;

/// A summary for each layer, or `None` for a foreign one that the store lacks.
pub(super) fn summarise_all(
    store: &dyn Store,
    layers: &[LayerBlob],
    wanted: &Wanted,
    at_hand: &Summaries,
    watch: &dyn Watch,
    name: &str,
) -> Result<Vec<Option<Arc<Summary>>>> {
    let mut first_uses = HashMap::default();
    let first_use = |(index, blob)| *first_uses.entry(LayerBlob::identity(blob)).or_insert(index);
    let first_use: Vec<usize> = layers.iter().enumerate().map(first_use).collect();
    // The largest layer sets the finishing time, so it starts first.
    let mut queue: Vec<usize> = first_uses.into_values().collect();
    queue.sort_by_key(|&index| (Reverse(layers[index].size), index));

    let pull = Pull {
        store,
        wanted,
        at_hand,
        watch,
        name,
        allowances: Allowances::default(),
        total_bytes: queue.iter().map(|&index| layers[index].size as f64).sum(),
        bytes_read: AtomicU64::new(0),
        abandoned: AtomicBool::new(false),
    };
    let summaries = vec![OnceLock::new(); layers.len()];
    let (next, failure) = (AtomicUsize::new(0), OnceLock::new());
    let work = || {
        while let Some(&index) = queue.get(next.fetch_add(1, Relaxed)).filter(|_| !pull.abandoned.load(Relaxed)) {
            match pull.summarise(&layers[index]) {
                Ok(summary) => drop(summaries[index].set(summary)),
                Err(error) => {
                    // The first failure is the cause, and the others follow from abandoning.
                    failure
                        .get_or_init(|| error.context(format!("layer {} ({:.19})", index + 1, layers[index].digest)));
                    pull.abandoned.store(true, Relaxed);
                }
            }
        }
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        for _ in 1..queue.len().min(cores.clamp(*THREADS.start(), *THREADS.end())) {
            // Where no more threads are allowed, this one does their share.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    failure.into_inner().map_or(Ok(()), Err)?;
    Ok(first_use.into_iter().map(|index| summaries[index].get().cloned().flatten()).collect())
}

/// What the threads that read one image's layers share.
struct Pull<'a> {
    store: &'a dyn Store,
    wanted: &'a Wanted,
    at_hand: &'a Summaries,
    watch: &'a dyn Watch,
    name: &'a str,
    allowances: Allowances,
    total_bytes: f64,
    bytes_read: AtomicU64,
    abandoned: AtomicBool,
}

impl Pull<'_> {
    fn summarise(&self, blob: &LayerBlob) -> Result<Option<Arc<Summary>>> {
        interruptible::check(self)?;
        let key = self.store.cache_validator(blob).map(|cache_validator| {
            format!("{} {:?} {:?} {cache_validator}", blob.digest, blob.covers, blob.unknown_type)
        });
        let recalled = key.as_ref().and_then(|key| self.at_hand.recall(key));
        if let Some(summary) = recalled.filter(|summary| summary.keeps(self.wanted)) {
            check_size(summary.stored_bytes, blob.size)?;
            self.allowances.draw_for(&summary)?;
            self.advance(blob.size);
            return Ok(Some(summary));
        }
        let contents = self.store.layer(blob)?;
        if contents.is_none() && blob.foreign {
            return Ok(None);
        }
        let scanned;
        let scan = match contents.context("its blob is missing")? {
            Contents::Scanned(scan) => scan,
            Contents::Stream(stream) => {
                scanned = self.scan(stream, blob)?;
                &scanned
            }
            Contents::Outside(stream) => {
                scanned = self.scan(stream, blob)?;
                ensure!(scanned.matches(&blob.digest, blob.size), NotTheBlob);
                &scanned
            }
        };
        let accepted = scan.accept(&blob.digest, blob.size);
        if let Some(media_type) = &blob.unknown_type {
            // A disk image may begin with zeros, and so pass for an empty archive.
            let holds_files = accepted.as_ref().is_ok_and(|summary| !summary.entries.is_empty());
            ensure!(
                holds_files || !scan.matches(&blob.digest, blob.size),
                "it is not a tar archive of files but of the type {media_type:.100}; --wire-only still gives its size"
            );
        }
        let summary = accepted?;
        key.inspect(|key| self.at_hand.remember(key, &summary));
        Ok(Some(summary))
    }

    fn scan(&self, stream: impl Read, blob: &LayerBlob) -> io::Result<Scan> {
        // One byte more than promised is enough to show a lie.
        let stream = Followed { stream: stream.take(blob.size + 1), pull: self };
        let scanner = Scanner { allowances: &self.allowances, wanted: self.wanted, watch: self };
        scanner.scan(stream, blob.digest.algorithm(), blob.covers)
    }

    fn advance(&self, bytes: u64) {
        let read = self.bytes_read.fetch_add(bytes, Relaxed) + bytes;
        self.watch.progress(self.name, (read as f64 / self.total_bytes).min(1.0));
    }
}

/// A layer's reader also stops when another layer has failed.
impl Watch for Pull<'_> {
    fn stop_requested(&self) -> bool {
        self.abandoned.load(Relaxed) || self.watch.stop_requested()
    }
}

/// A layer's stream, which moves the progress bar.
struct Followed<'a, R> {
    stream: R,
    pull: &'a Pull<'a>,
}

impl<R: Read> Read for Followed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.read(buffer).inspect(|&count| self.pull.advance(count as u64))
    }
}
