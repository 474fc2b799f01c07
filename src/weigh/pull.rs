//! Reads an image's layers side by side, but for those whose summaries are at hand.

use std::cmp::Reverse;
use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread;

use anyhow::{Result, bail, ensure};
use foldhash::HashMap;

use super::digest::check_size;
use super::interruptible;
use super::layer::{Allowances, Scan, Scanner, Summary, Wanted};
use super::source::{Contents, LayerBlob, NotTheBlob, Store};
use super::summaries::Summaries;
use crate::Watch;

/// At least four, because a download mostly waits; at most eight, because each holds a decoder's window.
const THREADS: std::ops::RangeInclusive<usize> = 4..=8;

/// A layer's summary, or `None` for a foreign layer that the store lacks.
type Outcome = Option<Arc<Summary>>;

/// The outcome for each of `layers`. `name` labels the progress.
pub(super) fn summarise_all(
    store: &dyn Store,
    layers: &[LayerBlob],
    wanted: &Wanted,
    at_hand: &Summaries,
    watch: &dyn Watch,
    name: &str,
) -> Result<Vec<Outcome>> {
    // A layer that is listed several times is read once, at its first place.
    let mut first_places = HashMap::default();
    for (place, blob) in layers.iter().enumerate() {
        first_places.entry(blob.identity()).or_insert(place);
    }
    // The largest layer sets the finishing time, so it starts first.
    let mut places: Vec<usize> = first_places.values().copied().collect();
    places.sort_by_key(|&place| (Reverse(layers[place].size), place));

    let pull = Pull {
        store,
        wanted,
        at_hand,
        watch,
        name,
        allowances: Allowances::default(),
        total_bytes: places.iter().map(|&place| layers[place].size as f64).sum(),
        bytes_read: AtomicU64::new(0),
        failure: OnceLock::new(),
    };
    let outcomes = vec![OnceLock::new(); layers.len()];
    in_parallel(&places, |place| {
        let blob = &layers[place];
        match pull.summarise(blob) {
            Ok(outcome) => {
                outcomes[place].get_or_init(|| outcome);
            }
            // The first failure is the cause. It stops the other layers, whose errors say nothing.
            Err(error) => {
                pull.failure.get_or_init(|| error.context(format!("layer {} ({:.19})", place + 1, blob.digest)));
            }
        }
    });
    if let Some(error) = pull.failure.into_inner() {
        return Err(error);
    }
    let outcome_of = |blob: &LayerBlob| outcomes[first_places[&blob.identity()]].get().cloned().flatten();
    Ok(layers.iter().map(outcome_of).collect())
}

/// Hands out `jobs` in order to a few threads, of which this is one.
fn in_parallel(jobs: &[usize], work: impl Fn(usize) + Sync) {
    let next = AtomicUsize::new(0);
    let take_jobs = || {
        while let Some(&job) = jobs.get(next.fetch_add(1, Relaxed)) {
            work(job);
        }
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let threads = cores.clamp(*THREADS.start(), *THREADS.end()).min(jobs.len());
    thread::scope(|scope| {
        for _ in 1..threads {
            // Where no more threads are allowed, this one does their share.
            let _ = thread::Builder::new().spawn_scoped(scope, take_jobs);
        }
        take_jobs();
    });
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
    failure: OnceLock<anyhow::Error>,
}

impl Pull<'_> {
    fn summarise(&self, blob: &LayerBlob) -> Result<Outcome> {
        interruptible::check(self)?;
        let key = self.cache_key(blob);
        let recalled = key.as_ref().and_then(|key| self.at_hand.recall(key));
        if let Some(summary) = recalled.filter(|summary| summary.keeps(self.wanted)) {
            check_size(summary.stored_bytes, blob.size)?;
            self.allowances.draw_for(&summary)?;
            self.advance(blob.size);
            return Ok(Some(summary));
        }
        let summary = match self.store.layer(blob)? {
            None if blob.foreign => return Ok(None),
            None => bail!("its blob is missing"),
            Some(Contents::Scanned(scan)) => accept(scan, blob)?,
            Some(Contents::Stream(stream)) => accept(&self.scan(stream, blob)?, blob)?,
            Some(Contents::Outside(stream)) => {
                let scan = self.scan(stream, blob)?;
                ensure!(scan.matches(&blob.digest, blob.size), NotTheBlob);
                accept(&scan, blob)?
            }
        };
        if let Some(key) = key {
            self.at_hand.remember(&key, &summary);
        }
        Ok(Some(summary))
    }

    fn cache_key(&self, blob: &LayerBlob) -> Option<String> {
        let validator = self.store.cache_validator(blob)?;
        Some(format!("{} {:?} {:?} {validator}", blob.digest, blob.covers, blob.unknown_type))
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

/// The summary, if the scan is of the promised blob and that is an archive of files.
fn accept(scan: &Scan, blob: &LayerBlob) -> Result<Arc<Summary>> {
    let accepted = scan.accept(&blob.digest, blob.size);
    // A disk image may begin with zeros, and so pass for an empty archive.
    let holds_files = accepted.as_ref().is_ok_and(|summary| !summary.entries.is_empty());
    if let Some(media_type) = &blob.unknown_type
        && !holds_files
        && scan.matches(&blob.digest, blob.size)
    {
        bail!("it is not a tar archive of files but of the type {media_type:.100}; --wire-only still gives its size");
    }
    accepted
}

/// A layer's reader also stops when another layer has failed.
impl Watch for Pull<'_> {
    fn stop_requested(&self) -> bool {
        self.failure.get().is_some() || self.watch.stop_requested()
    }
}

/// A layer's stream, which moves the progress bar.
struct Followed<'a, R> {
    stream: R,
    pull: &'a Pull<'a>,
}

impl<R: Read> Read for Followed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        self.pull.advance(count as u64);
        Ok(count)
    }
}
