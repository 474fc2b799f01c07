//! Weighs an image: its manifest, then its layers side by side, then the tree that they make.

use std::cmp::Reverse;
use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread;

use anyhow::{Context, Result};
use foldhash::HashMap;

use super::digest::{WrongSize, check_size};
use super::layer::{self, Allowances, Summary};
use super::source::{self, Contents, Image, LayerBlob, Location, Store};
use super::tree::Tree;
use super::{Run, census, limits, sharing};
use crate::record::{Bytes, Gap, Layer, Millis, Parcel};

/// At least four, because a download mostly waits; at most eight, because each holds a decoder's window.
const THREADS: std::ops::RangeInclusive<usize> = 4..=8;

pub(super) fn weigh(location: &Location, run: &Run, parcel: &mut Parcel) -> Result<()> {
    let (store, image) = source::open(location, run)?;
    limits::LAYERS.check(image.layers.len() as u64)?;
    describe(&image, parcel);
    if run.options.wire_only {
        census::omit(parcel, "--wire-only reads no layer");
        return Ok(());
    }
    limits::UNPACKED.check(sharing::download(&parcel.layers).0)?;

    let summaries = summarise_all(&*store, &image.layers, run, &parcel.name).inspect_err(|error| {
        if error.is::<WrongSize>() {
            parcel.download_bytes = None;
        }
    })?;
    for (layer, summary) in parcel.layers.iter_mut().zip(&summaries) {
        layer.file_bytes = summary.as_ref().map(|summary| summary.file_bytes());
    }
    let unopened = summaries.iter().zip(1..).filter(|(summary, _)| summary.is_none());
    let unopened: Vec<_> = unopened.map(|(_, number)| format!("layer {number}")).collect();
    if !unopened.is_empty() {
        let reason = format!("foreign layers are kept elsewhere and were not opened: {}", unopened.join(", "));
        parcel.gaps.push(Gap::note("download_bytes", "it counts foreign layers at their declared size"));
        census::omit(parcel, &reason);
        return Ok(());
    }

    let summaries: Vec<_> = summaries.into_iter().flatten().collect();
    let plain = summaries.iter().filter(|summary| !summary.compressed).count();
    if plain > 0 && matches!(location, Location::Saved { .. }) {
        let reason =
            format!("{plain} of {} layers are saved uncompressed; a registry would send less", summaries.len());
        parcel.gaps.push(Gap::note("download_bytes", reason));
    }
    let tree = Tree::of_layers(summaries.iter().map(|summary| &summary.entries[..]))?;
    census::take(&tree, &image.launch, &run.options.keep, parcel)?;
    parcel.unpack_ms = Some(Millis(summaries.iter().fold(0.0, |total, summary| total + summary.unpack_ms.0)));
    Ok(())
}

/// Fills in all that is known without opening a layer.
fn describe(image: &Image, parcel: &mut Parcel) {
    let layer = |blob: &LayerBlob| Layer {
        digest: blob.digest.to_string(),
        download_bytes: Bytes(blob.size),
        instruction: blob.instruction.clone(),
        ..Layer::default()
    };
    parcel.digest = image.digest.as_ref().map(ToString::to_string);
    parcel.platform = image.platform.as_ref().map(ToString::to_string);
    parcel.layers = image.layers.iter().map(layer).collect();
    parcel.download_bytes = Some(sharing::download(&parcel.layers));
    parcel.gaps.extend(image.gaps.iter().cloned());
    if parcel.platform.is_none() {
        parcel.gaps.push(Gap::absent("platform", "its configuration names none"));
    }
    if parcel.download_bytes != Some(parcel.layers.iter().map(|layer| layer.download_bytes).sum()) {
        parcel.gaps.push(Gap::note("download_bytes", "a layer that is listed more than once is counted once"));
    }
}

/// A summary for each layer, or `None` for a foreign one that the store lacks.
fn summarise_all(store: &dyn Store, layers: &[LayerBlob], run: &Run, name: &str) -> Result<Vec<Option<Arc<Summary>>>> {
    let mut first_uses = HashMap::default();
    let first_use = |(index, blob)| *first_uses.entry(LayerBlob::identity(blob)).or_insert(index);
    let first_use: Vec<usize> = layers.iter().enumerate().map(first_use).collect();
    // The largest layer sets the finishing time, so it starts first.
    let mut queue: Vec<usize> = first_uses.into_values().collect();
    queue.sort_by_key(|&index| (Reverse(layers[index].size), index));

    let pull = Pull {
        store,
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
        if let Some(summary) = key.as_ref().and_then(|key| self.run.summaries.recall(key)) {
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
                let stop = || self.should_stop();
                let scan = layer::scan(stream, blob.digest.algorithm(), blob.covers, &self.allowances, &stop)?;
                scan.accept(&blob.digest, blob.size)?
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
