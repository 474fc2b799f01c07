//! Weighs an image: its manifest, then its layers side by side, then the tree that they make.

pub(super) mod platform;
mod pull;
pub(super) mod source;

use std::sync::Arc;

use anyhow::{Result, ensure};
use foldhash::HashMap;

use crate::Watch;
use crate::record::{Bytes, Field, Gap, Layer, Millis, Parcel};
use crate::weigh::analyze;
use crate::weigh::analyze::sharing;
use crate::weigh::fs::layer::{Summary, Wanted, windows};
use crate::weigh::fs::summaries::Summaries;
use crate::weigh::fs::tree::Tree;
use crate::weigh::io::digest::WrongSize;
use crate::weigh::io::{interruptible, limits};
use platform::Platform;
use source::{Image, LayerBlob, Location, Request, Store};

/// An image that has been weighed, and where its layers can be read again.
pub(super) struct OpenImage<'a> {
    pub store: Box<dyn Store + 'a>,
    pub image: Image,
    /// One for each layer, unless some were not read.
    pub summaries: Option<Vec<Arc<Summary>>>,
}

pub(super) fn weigh<'a>(
    location: &Location,
    request: &Request<'a>,
    at_hand: &Summaries,
    keep: &[String],
    parcel: &mut Parcel,
) -> Result<OpenImage<'a>> {
    let (store, image) = source::open(location, request)?;
    parcel.pulled_from = store.pulled_from();
    limits::LAYERS.check(image.layers.len() as u64)?;
    describe(&image, parcel);
    if request.wire_only {
        let uncompressed = image.layers.iter().filter(|blob| blob.labelled_plain).count();
        note_uncompressed(uncompressed, location, parcel);
        analyze::omit(parcel, "--wire-only reads no layer");
        return Ok(OpenImage { store, image, summaries: None });
    }
    limits::UNPACKED.check(sharing::download(&parcel.layers).0)?;

    let name = parcel.name.clone();
    let puller = pull::Puller { store: &*store, summaries: at_hand, watch: request.watch, name: &name };
    let pull = |wanted: &Wanted| puller.summarise_all(&image.layers, wanted);
    let outcomes = pull(&Wanted::named(analyze::reads_whole));
    if outcomes.as_ref().is_err_and(|error| error.is::<WrongSize>()) {
        parcel.download_bytes = None;
    }
    let mut summaries = Vec::new();
    let mut unopened = Vec::new();
    for (index, outcome) in outcomes?.into_iter().enumerate() {
        match outcome {
            Some(summary) => {
                parcel.layers[index].file_bytes = Some(summary.file_bytes());
                summaries.push(summary);
            }
            None => unopened.push(format!("layer {}", index + 1)),
        }
    }
    if !unopened.is_empty() {
        let reason = format!("foreign layers are kept elsewhere and were not opened: {}", unopened.join(", "));
        parcel.gaps.push(Gap::note(Field::DownloadBytes, "it counts foreign layers at their declared size"));
        analyze::omit(parcel, &reason);
        return Ok(OpenImage { store, image, summaries: None });
    }

    let uncompressed = summaries.iter().filter(|summary| !summary.compressed).count();
    note_uncompressed(uncompressed, location, parcel);
    if image.platform.as_ref().is_some_and(Platform::is_windows) {
        weigh_windows(&summaries, request.watch, parcel)?;
    } else {
        let tree = stack(&summaries, request.watch)?;
        let missed = tree.missed_contents(analyze::reads_whole);
        if missed.paths.is_empty() {
            analyze::tree(&tree, &image.process, keep, parcel)?;
        } else {
            // Only the layers that hold those files are read again.
            let again: Vec<_> = pull(&missed)?.into_iter().flatten().collect();
            ensure!(again.len() == image.layers.len(), "a layer went missing while it was being read");
            analyze::tree(&stack(&again, request.watch)?, &image.process, keep, parcel)?;
            summaries = again;
        }
    }
    let unpack_ms = summaries.iter().fold(0.0, |total, summary| total + summary.unpack_ms.0);
    parcel.unpack_ms = Some(Millis(unpack_ms));
    Ok(OpenImage { store, image, summaries: Some(summaries) })
}

fn note_uncompressed(count: usize, location: &Location, parcel: &mut Parcel) {
    if count > 0 && !matches!(location, Location::Registry(_)) {
        parcel.gaps.push(Gap::uncompressed(count, parcel.layers.len()));
    }
}

pub(super) fn stack<'a>(summaries: &'a [Arc<Summary>], watch: &'a dyn Watch) -> Result<Tree<'a>> {
    Tree::of_layers(summaries.iter().map(|summary| &summary.entries[..]), watch)
}

fn weigh_windows(summaries: &[Arc<Summary>], watch: &dyn Watch, parcel: &mut Parcel) -> Result<()> {
    // A layer that is listed many times is copied once.
    let mut normalised = HashMap::default();
    for summary in summaries {
        interruptible::check(watch)?;
        normalised.entry(Arc::as_ptr(summary)).or_insert_with(|| windows::normalise(&summary.entries));
    }
    let layers = summaries.iter().map(|summary| &normalised[&Arc::as_ptr(summary)][..]);
    let tree = Tree::of_layers(layers, watch)?;
    analyze::sizes_alone(&tree, "isoprof does not read the packages, programs or permissions of Windows", parcel);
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
        parcel.gaps.push(Gap::absent(Field::Platform, "its configuration names none"));
    }
    let listed_bytes: Bytes = parcel.layers.iter().map(|layer| layer.download_bytes).sum();
    if parcel.download_bytes != Some(listed_bytes) {
        parcel.gaps.push(Gap::note(Field::DownloadBytes, "a layer that is listed more than once is counted once"));
    }
}
