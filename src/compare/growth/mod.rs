//! Why a parcel's size changed: by layer, by directory and by package.

mod account;
mod directories;
mod layers;
mod owners;

use serde::Serialize;

use crate::record::{HiddenFile, Layer, Parcel};
pub(crate) use account::{Account, Part, Share};
pub(crate) use layers::LayerChange;

const MOST_CAUSES: usize = 4;
/// A cause is at least one part in this many of the largest.
const SLIGHTEST_CAUSE: i128 = 20;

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
    pub gaps: Vec<&'static str>,
    /// The layers that `hidden` counts.
    #[serde(skip)]
    pub new_layers: Vec<Layer>,
}

impl Growth {
    pub(super) fn between(subject: &str, old: &Parcel, new: &Parcel, downloads_are_alike: bool) -> Self {
        let mut gaps = Vec::new();
        let mut noted = |account: Result<Account, &'static str>| account.map_err(|reason| gaps.push(reason)).ok();
        let has_tree = !new.kind.is_install();
        let by_directory = has_tree.then(|| noted(directories::account(old, new))).flatten();
        let by_package = noted(owners::account(old, new));
        Self {
            parcel: subject.to_owned(),
            causes: causes(by_package.as_ref(), by_directory.as_ref()),
            by_layer: layers::changes(old, new, downloads_are_alike),
            by_directory,
            by_package,
            hidden: newly_hidden(old, new),
            gaps,
            new_layers: new.layers.clone(),
        }
    }
}

/// Packages say more than directories do, unless the bytes are in no package.
fn causes(by_package: Option<&Account>, by_directory: Option<&Account>) -> Vec<Share> {
    let directories = by_directory.map_or(&[][..], |account| &account.items);
    let names_enough = |account: &&Account| {
        let in_packages = account.items.iter().filter(|share| share.part != Part::Unowned).map(Share::weight);
        in_packages.sum::<i128>() * SLIGHTEST_CAUSE > account.moved_bytes || directories.is_empty()
    };
    let Some(by_package) = by_package.filter(names_enough) else { return foremost(directories) };
    let mut causes = foremost(&by_package.items);
    for cause in causes.iter_mut().filter(|cause| cause.part == Part::Unowned) {
        if let Some(directory) = directory_of(cause, directories, &by_package.items) {
            *cause = directory.clone();
        }
    }
    causes
}

/// The directory that changed by as much as the files in no package did, unless a package did so too.
fn directory_of<'a>(unowned: &Share, directories: &'a [Share], packages: &[Share]) -> Option<&'a Share> {
    let is_as_much = |share: &&Share| (share.growth_bytes - unowned.growth_bytes).abs() * 10 <= unowned.weight();
    let mut alike = directories.iter().filter(is_as_much);
    let only = alike.next().filter(|_| alike.next().is_none())?;
    (packages.iter().filter(is_as_much).count() == 1).then_some(only)
}

fn foremost(shares: &[Share]) -> Vec<Share> {
    let largest = shares.first().map_or(0, Share::weight);
    shares.iter().take(MOST_CAUSES).filter(|share| share.weight() * SLIGHTEST_CAUSE >= largest).cloned().collect()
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
