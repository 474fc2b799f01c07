//! Why a parcel's size changed: by layer, by directory and by package.

mod account;
mod causes;
mod directories;
mod layers;
mod owners;

use serde::Serialize;

use crate::record::{HiddenFile, Layer, Parcel};
pub(crate) use account::{Account, Part, Share};
use layers::Hiding;
pub(crate) use layers::LayerChange;

/// An account is `None` where a record lacks what it takes, and `gaps` says so.
#[derive(Debug, Serialize)]
pub(crate) struct Growth {
    pub parcel: String,
    /// The few parts that make most of the change in installed bytes. No byte is in two.
    pub causes: Vec<Share>,
    /// Every layer that changed, so they leave no remainder.
    pub by_layer: Option<Vec<LayerChange>>,
    pub by_directory: Option<Account>,
    pub by_package: Option<Account>,
    /// The largest hidden files of the new parcel, without those that the old one names too.
    pub hidden: Vec<HiddenFile>,
    /// The layer that hides the most more than it did.
    pub hidden_by: Option<Hiding>,
    pub gaps: Vec<&'static str>,
    /// The layers that `hidden` counts.
    #[serde(skip)]
    pub new_layers: Vec<Layer>,
}

impl Growth {
    pub(super) fn between(subject: &str, old: &Parcel, new: &Parcel, downloads_are_alike: bool) -> Self {
        let mut gaps = Vec::new();
        let has_tree = !new.kind.is_install();
        let by_directory =
            has_tree.then(|| directories::account(old, new).map_err(|gap| gaps.push(gap)).ok()).flatten();
        let by_package = owners::account(old, new, &mut gaps).map_err(|gap| gaps.push(gap)).ok();
        Self {
            parcel: subject.to_owned(),
            causes: causes::choose(by_package.as_ref(), by_directory.as_ref(), directories::of_unclaimed(old, new)),
            by_layer: layers::changes(old, new, downloads_are_alike),
            by_directory,
            by_package,
            hidden: newly_hidden(old, new),
            hidden_by: layers::chief_hiding(old, new),
            gaps,
            new_layers: new.layers.clone(),
        }
    }
}

fn newly_hidden(old: &Parcel, new: &Parcel) -> Vec<HiddenFile> {
    if old.hidden_bytes() == new.hidden_bytes() {
        return Vec::new();
    }
    let mut known: Vec<&HiddenFile> = old.hidden.iter().flat_map(|hidden| &hidden.largest).collect();
    let mut fresh = Vec::new();
    for file in new.hidden.iter().flat_map(|hidden| &hidden.largest) {
        match known.iter().position(|earlier| earlier.path == file.path && earlier.bytes == file.bytes) {
            Some(index) => drop(known.swap_remove(index)),
            None => fresh.push(file.clone()),
        }
    }
    fresh
}
