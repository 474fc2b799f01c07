//! The change by directory. Two trees may be cut at different places, so a path counts only where both tell its size.

use std::collections::BTreeMap;

use super::account::{Account, Part, Share, growth};
use crate::record::{Bytes, Parcel, SizeTree, SizedFile};

/// The first try names what makes one part in this many of all that moved.
const COARSEST_SHARE: i128 = 25;
/// A directory this deep that came or went is one item.
const WHOLE_FROM_DEPTH: usize = 3;

struct Side<'a> {
    tree: &'a SizeTree,
    own_bytes: BTreeMap<&'a str, u64>,
}

pub(super) fn account(old: &Parcel, new: &Parcel) -> Result<Account, &'static str> {
    let side = |parcel| whole_tree(parcel).and_then(Side::of);
    let old = side(old).ok_or("no account by directory: the old record has no whole tree of sizes")?;
    let new = side(new).ok_or("no account by directory: the new record has no whole tree of sizes")?;
    Ok(between(&old, &new))
}

/// The same account for the files in no package alone. `None` unless both records tell where those are.
pub(super) fn of_unclaimed(old: &Parcel, new: &Parcel) -> Option<Account> {
    let (old, new) = (whole_tree(old)?, whole_tree(new)?);
    let (old_unclaimed, new_unclaimed) = (old.of_unclaimed()?, new.of_unclaimed()?);
    let mut account = between(&Side::of(&old_unclaimed)?, &Side::of(&new_unclaimed)?);
    for share in &mut account.items {
        let claimed = |all: &SizeTree, unclaimed: &SizeTree| {
            let sizes = unclaimed.paths.get(&share.name).zip(all.paths.get(&share.name));
            sizes.map_or(0, |(&unclaimed, &all)| growth(unclaimed, all))
        };
        if claimed(old, &old_unclaimed) != claimed(new, &new_unclaimed) {
            share.part = Part::UnownedInDirectory;
        }
    }
    Some(account)
}

fn whole_tree(parcel: &Parcel) -> Option<&SizeTree> {
    parcel.sizes.as_ref().filter(|tree| tree.paths.get(SizeTree::ROOT).copied() == parcel.installed_bytes)
}

fn between(old: &Side, new: &Side) -> Account {
    let own = own_growths(old, new);
    let net: i128 = own.values().sum();
    let moved: i128 = own.values().map(|growth| growth.abs()).sum();
    let mut least = moved / COARSEST_SHARE;
    loop {
        let mut items = roll_up(&own, least.max(1));
        name_large_files(&mut items, old, new);
        let account = Account::new(net, moved, items.into_values().collect());
        if account.fewest_sufficient().is_some() || least <= 1 {
            return account;
        }
        least /= 2;
    }
}

impl<'a> Side<'a> {
    fn of(tree: &'a SizeTree) -> Option<Self> {
        Some(Self { tree, own_bytes: tree.own_bytes()? })
    }

    /// `None` if the path may be among what was left out. Its parent's size must be known.
    fn size(&self, path: &str) -> Option<Bytes> {
        if let Some(&bytes) = self.tree.paths.get(path) {
            return Some(bytes);
        }
        let parent = SizeTree::parent(path)?;
        let has_nothing_else = self.own_bytes.get(parent).is_none_or(|&bytes| bytes == 0);
        let would_be_listed = path.ends_with('/') && !self.tree.cut.contains(parent);
        (has_nothing_else || would_be_listed).then_some(Bytes(0))
    }
}

/// For each path that both sides know, its growth without that of the known paths beneath it.
fn own_growths<'a>(old: &Side<'a>, new: &Side<'a>) -> BTreeMap<&'a str, i128> {
    let mut paths: Vec<&str> = old.tree.paths.keys().chain(new.tree.paths.keys()).map(String::as_str).collect();
    paths.sort_unstable();
    paths.dedup();
    let mut own = BTreeMap::new();
    // The directories whose paths are looked into. Each sorts before what is in it.
    let mut divided = BTreeMap::new();
    for path in paths {
        let parent = SizeTree::parent(path);
        let depth = parent.map_or(Some(0), |parent| Some(divided.get(parent)? + 1));
        let Some((depth, (before, after))) = depth.zip(old.size(path).zip(new.size(path))) else { continue };
        own.insert(path, growth(before, after));
        if let Some(rest) = parent.and_then(|parent| own.get_mut(parent)) {
            *rest -= growth(before, after);
        }
        let came_or_went = before.0 == 0 || after.0 == 0;
        if !came_or_went || (depth < WHOLE_FROM_DEPTH && !path.ends_with("/.git/")) {
            divided.insert(path, depth);
        }
    }
    own
}

/// A path is an item if it changed by `least` or more, and otherwise adds to its directory.
fn roll_up<'a>(own: &BTreeMap<&'a str, i128>, least: i128) -> BTreeMap<&'a str, Share> {
    let mut items = BTreeMap::new();
    // For each directory, what its paths handed up, and whether any of them became an item.
    let mut from_below: BTreeMap<&str, (i128, bool)> = BTreeMap::new();
    for (&path, own_growth) in own.iter().rev() {
        let (handed_up, has_items) = from_below.remove(path).unwrap_or_default();
        let growth = own_growth + handed_up;
        let is_item = growth.abs() >= least;
        if is_item {
            items.insert(path, Share::new(path, if has_items { Part::RestOfDirectory } else { Part::Path }, growth));
        }
        if let Some(parent) = SizeTree::parent(path) {
            let above = from_below.entry(parent).or_default();
            *above = (above.0 + if is_item { 0 } else { growth }, above.1 || has_items || is_item);
        }
    }
    items
}

/// A large file that only one side lists has no known growth, and still shows where to look.
fn name_large_files(items: &mut BTreeMap<&str, Share>, old: &Side, new: &Side) {
    for (side, other, sign) in [(new, old, 1), (old, new, -1)] {
        let files = side.tree.paths.iter().filter(|(path, _)| !path.ends_with('/'));
        for (path, &bytes) in files.filter(|(path, _)| !other.tree.paths.contains_key(*path)) {
            let mut upward = std::iter::successors(Some(path.as_str()), |path| SizeTree::parent(path));
            let nearest = upward.find(|path| items.contains_key(path)).filter(|nearest| nearest != path);
            let Some(item) = nearest.and_then(|nearest| items.get_mut(nearest)) else { continue };
            let is_most_of_it = item.growth_bytes.signum() == sign && i128::from(bytes.0) * 2 > item.weight();
            if is_most_of_it && item.holds.as_ref().is_none_or(|named| named.bytes < bytes) {
                item.holds = Some(SizedFile { path: path.clone(), bytes });
            }
        }
    }
}
