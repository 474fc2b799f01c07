//! Reads an image's layers side by side, but for those whose summaries are at hand.

use std::cmp::Reverse;
use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;

use super::source::{Contents, LayerBlob, NotTheBlob, Store};
use crate::Watch;
use crate::weigh::fs::layer::{Allowances, Scan, Scanner, Summary, Threads, Wanted};
use crate::weigh::fs::summaries::Summaries;
use crate::weigh::io::crew::Crew;
use crate::weigh::io::digest::check_size;
use crate::weigh::io::interruptible;

/// Where one image's layers come from, and who is told of the progress.
pub(crate) struct Puller<'a> {
    pub store: &'a dyn Store,
    pub summaries: &'a Summaries,
    pub watch: &'a dyn Watch,
    /// The parcel's.
    pub name: &'a str,
}

impl Puller<'_> {
    /// A summary for each layer, or `None` for a foreign one that the store lacks.
    pub(crate) fn summarise_all(&self, layers: &[LayerBlob], wanted: &Wanted) -> Result<Vec<Option<Arc<Summary>>>> {
        // A layer that is listed many times is read where it is listed first.
        let mut first_listing = HashMap::default();
        for (index, blob) in layers.iter().enumerate() {
            first_listing.entry(blob.identity()).or_insert(index);
        }
        // The largest layer sets the finishing time, so it starts first and gets a second thread.
        let mut queue: Vec<usize> = first_listing.values().copied().collect();
        queue.sort_by_key(|&index| (Reverse(layers[index].size), index));

        let pull = Pull {
            puller: self,
            wanted,
            total_bytes: queue.iter().map(|&index| layers[index].size as f64).sum(),
            largest_bytes: queue.first().map_or(0, |&index| layers[index].size),
            allowances: Allowances::default(),
            bytes_read: AtomicU64::new(0),
            summaries: vec![OnceLock::new(); layers.len()],
        };
        Crew::run(&queue, self.watch, |&index, watch| {
            let blob = &layers[index];
            if let Some(summary) = pull.summarise(blob, watch).with_context(|| blob.label(index))? {
                pull.summaries[index].get_or_init(|| summary);
            }
            Ok(())
        })?;
        let summary_of = |blob: &LayerBlob| pull.summaries[first_listing[&blob.identity()]].get().cloned();
        Ok(layers.iter().map(summary_of).collect())
    }
}

/// What the threads that read one image's layers share.
struct Pull<'a> {
    puller: &'a Puller<'a>,
    wanted: &'a Wanted,
    allowances: Allowances,
    total_bytes: f64,
    largest_bytes: u64,
    bytes_read: AtomicU64,
    /// One place for each layer.
    summaries: Vec<OnceLock<Arc<Summary>>>,
}

impl Pull<'_> {
    fn summarise(&self, blob: &LayerBlob, watch: &dyn Watch) -> Result<Option<Arc<Summary>>> {
        interruptible::check(watch)?;
        let Puller { store, summaries, .. } = self.puller;
        let key = self.cache_key(blob);
        if let Some(key) = &key
            && let Some(summary) = summaries.recall(key)
            && summary.keeps(self.wanted)
        {
            check_size(summary.stored_bytes, blob.size)?;
            self.allowances.draw_for(&summary)?;
            self.advance(blob.size);
            return Ok(Some(summary));
        }
        let Some(contents) = store.layer(blob)? else {
            ensure!(blob.foreign, "its blob is missing");
            return Ok(None);
        };
        let summary = self.read(contents, blob, watch)?;
        if let Some(key) = &key {
            summaries.remember(key, &summary);
        }
        Ok(Some(summary))
    }

    /// `None` if no earlier summary may stand for this layer.
    fn cache_key(&self, blob: &LayerBlob) -> Option<String> {
        let validator = self.puller.store.cache_validator(blob)?;
        Some(format!("{} {:?} {:?} {validator}", blob.digest, blob.covers, blob.unknown_type))
    }

    fn read(&self, contents: Contents, blob: &LayerBlob, watch: &dyn Watch) -> Result<Arc<Summary>> {
        match contents {
            Contents::Scanned(scan) => accept(scan, blob),
            Contents::Stream(stream) => accept(&self.scan(stream, blob, watch)?, blob),
            Contents::Outside(stream) => {
                let scan = self.scan(stream, blob, watch)?;
                ensure!(scan.matches(&blob.digest, blob.size), NotTheBlob);
                accept(&scan, blob)
            }
        }
    }

    fn scan(&self, stream: impl Read, blob: &LayerBlob, watch: &dyn Watch) -> io::Result<Scan> {
        // One byte more than promised is enough to show a lie.
        let stream = Followed { stream: stream.take(blob.size + 1), pull: self };
        let threads = if blob.size == self.largest_bytes { Threads::Two } else { Threads::One };
        let scanner = Scanner { threads, allowances: &self.allowances, wanted: self.wanted, watch };
        scanner.scan(stream, blob.digest.algorithm(), blob.covers)
    }

    fn advance(&self, bytes: u64) {
        let read = self.bytes_read.fetch_add(bytes, Relaxed) + bytes;
        self.puller.watch.progress(self.puller.name, (read as f64 / self.total_bytes).min(1.0));
    }
}

/// The summary of a scan that proves to be this layer, and to hold files.
fn accept(scan: &Scan, blob: &LayerBlob) -> Result<Arc<Summary>> {
    let accepted = scan.accept(&blob.digest, blob.size);
    if let Some(media_type) = &blob.unknown_type {
        // A disk image may begin with zeros, and so pass for an empty archive.
        let holds_files = accepted.as_ref().is_ok_and(|summary| !summary.entries.is_empty());
        ensure!(
            holds_files || !scan.matches(&blob.digest, blob.size),
            "it is not a tar archive of files but of the type {media_type:.100}; --wire-only still gives its size"
        );
    }
    accepted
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
