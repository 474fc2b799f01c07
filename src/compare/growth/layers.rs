//! The change by layer.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::Serialize;

use super::account::growth;
use crate::record::{Bytes, Layer, Parcel};

/// A layer that was added, removed or built again. A figure is `None` unless both records tell it.
#[derive(Debug, Serialize)]
pub(crate) struct LayerChange {
    /// Its place in the old image, counted from 1.
    pub old_layer: Option<usize>,
    pub new_layer: Option<usize>,
    pub instruction: Option<String>,
    pub download_bytes: Option<i128>,
    /// Its files that are in the final tree.
    pub installed_bytes: Option<i128>,
    pub hidden_bytes: Option<i128>,
}

/// A layer of the new image, counted from 1, with the growth of what it hides.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Hiding {
    pub layer: usize,
    pub growth_bytes: i128,
}

#[derive(Clone, Copy)]
struct Placed<'a> {
    place: usize,
    layer: &'a Layer,
    /// Nothing, where the blob is listed for a second time.
    download: Bytes,
    hides: Option<Bytes>,
}

/// The old and the new layer of one step.
type Pair<'a> = (Option<Placed<'a>>, Option<Placed<'a>>);

/// Ways to tell that two layers are one step of the build, the surest first.
const LIKENESSES: [fn(&Layer) -> Option<&str>; 3] = [
    |layer| Some(&layer.digest),
    |layer| layer.instruction.as_deref(),
    |layer| Some(layer.instruction.as_deref().map_or("", verb)),
];

/// Largest first. `None` unless both are images whose layers are listed.
pub(super) fn changes(old: &Parcel, new: &Parcel, downloads_are_alike: bool) -> Option<Vec<LayerChange>> {
    let mut changes: Vec<_> =
        pairs(old, new)?.into_iter().map(|(old, new)| LayerChange::new(old, new, downloads_are_alike)).collect();
    changes.retain(|change| change.weight() > 0);
    changes.sort_by_key(|change| Reverse(change.weight()));
    Some(changes)
}

/// Of the layers for which the records tell it, the one whose hiding grew the most.
pub(super) fn chief_hiding(old: &Parcel, new: &Parcel) -> Option<Hiding> {
    let hiding = |(old, new): Pair| {
        let before = old.map_or(Some(Bytes(0)), |old| old.hides)?;
        Some(Hiding { layer: new?.place, growth_bytes: growth(before, new?.hides?) })
    };
    let grown = pairs(old, new)?.into_iter().filter_map(hiding).filter(|hiding| hiding.growth_bytes > 0);
    grown.max_by_key(|hiding| hiding.growth_bytes)
}

fn pairs<'a>(old: &'a Parcel, new: &'a Parcel) -> Option<Vec<Pair<'a>>> {
    let mut unpaired: Vec<Option<Placed>> = placed(old)?.into_iter().map(Some).collect();
    let mut pairs: Vec<Pair> = placed(new)?.into_iter().map(|new| (None, Some(new))).collect();
    for likeness in LIKENESSES {
        let mut waiting: BTreeMap<&str, VecDeque<usize>> = BTreeMap::new();
        for (index, old) in unpaired.iter().enumerate() {
            if let Some(key) = old.and_then(|old| likeness(old.layer)) {
                waiting.entry(key).or_default().push_back(index);
            }
        }
        for (old, new) in pairs.iter_mut().filter(|(old, _)| old.is_none()) {
            let index = new.and_then(|new| waiting.get_mut(likeness(new.layer)?)?.pop_front());
            *old = index.and_then(|index| unpaired[index].take());
        }
    }
    pairs.extend(unpaired.into_iter().flatten().map(|old| (Some(old), None)));
    Some(pairs)
}

/// `None` unless its layers add up to its download.
fn placed(parcel: &Parcel) -> Option<Vec<Placed<'_>>> {
    let mut seen = BTreeSet::new();
    let mut layers = Vec::new();
    for (place, layer) in (1..).zip(&parcel.layers) {
        let download = if seen.insert(&layer.digest) { layer.download_bytes } else { Bytes(0) };
        let hides = parcel.hidden.as_ref().and_then(|hidden| hidden.hidden_by_layer.get(place - 1)).copied();
        layers.push(Placed { place, layer, download, hides });
    }
    let download = layers.iter().map(|placed| placed.download).sum();
    (!layers.is_empty() && parcel.download_bytes == Some(download)).then_some(layers)
}

/// `RUN` or `COPY`, also where an older builder wrapped the step in a shell.
fn verb(instruction: &str) -> &str {
    let step = instruction.split_once("#(nop)").map_or(instruction, |(_, step)| step);
    step.split_whitespace().next().unwrap_or_default()
}

impl LayerChange {
    fn new(old: Option<Placed>, new: Option<Placed>, downloads_are_alike: bool) -> Self {
        let change = |figure: fn(Placed) -> Option<Bytes>| {
            let [before, after] = [old, new].map(|side| side.map_or(Some(Bytes(0)), figure));
            Some(growth(before?, after?))
        };
        let hidden_bytes = change(|placed| placed.layer.hidden_bytes);
        Self {
            old_layer: old.map(|old| old.place),
            new_layer: new.map(|new| new.place),
            instruction: new.or(old).and_then(|placed| placed.layer.instruction.clone()),
            download_bytes: change(|placed| Some(placed.download)).filter(|_| downloads_are_alike),
            installed_bytes: change(|placed| placed.layer.file_bytes)
                .zip(hidden_bytes)
                .map(|(all, hidden)| all - hidden),
            hidden_bytes,
        }
    }

    /// The largest of its figures, whichever way it went.
    pub fn weight(&self) -> i128 {
        [self.download_bytes, self.installed_bytes, self.hidden_bytes]
            .into_iter()
            .flatten()
            .map(i128::abs)
            .max()
            .unwrap_or(0)
    }
}
