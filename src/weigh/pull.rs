//! Reads an image's layers side by side, but for those whose summaries are at hand.

use std::cmp::Reverse;
use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread;

use anyhow::{Context, Result};
use foldhash::HashMap;

use super::Run;
use super::digest::check_size;
use super::layer::{Allowances, Scanner, Summary, Wanted};
use super::source::{Contents, LayerBlob, Store};

/// At least four, because a download mostly waits; at most eight, because each holds a decoder's window.
const THREADS: std::ops::RangeInclusive<usize> = 4..=8;

/// A summary for each layer, or `None` for a foreign one that the store lacks.
pub(super) fn summarise_all(
    store: &dyn Store,
    layers: &[LayerBlob],
    wanted: &Wanted,
    run: &Run,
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
        run,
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
    run: &'a Run<'a>,
    name: &'a str,
    allowances: Allowances,
    total_bytes: f64,
    bytes_read: AtomicU64,
    abandoned: AtomicBool,
}

impl Pull<'_> {
    fn summarise(&self, blob: &LayerBlob) -> Result<Option<Arc<Summary>>> {
        let key = self.store.edition(blob).map(|edition| format!("{} {:?} {edition}", blob.digest, blob.covers));
        let recalled = key.as_ref().and_then(|key| self.run.summaries.recall(key));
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
        let summary = match contents.context("its blob is missing")? {
            Contents::Scanned(scan) => scan.accept(&blob.digest, blob.size)?,
            Contents::Stream(stream) => {
                // One byte more than promised is enough to show a lie.
                let stream = Followed { stream: stream.take(blob.size + 1), pull: self };
                let scanner =
                    Scanner { allowances: &self.allowances, wanted: self.wanted, stop: &|| self.should_stop() };
                scanner.scan(stream, blob.digest.algorithm(), blob.covers)?.accept(&blob.digest, blob.size)?
            }
        };
        key.inspect(|key| self.run.summaries.remember(key, &summary));
        Ok(Some(summary))
    }

    fn advance(&self, bytes: u64) {
        let read = self.bytes_read.fetch_add(bytes, Relaxed) + bytes;
        self.run.watch.progress(self.name, (read as f64 / self.total_bytes).min(1.0));
    }

    fn should_stop(&self) -> bool {
        self.abandoned.load(Relaxed) || self.run.watch.stop_requested()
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
