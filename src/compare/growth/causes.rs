//! Chooses the few parts that tell most about a change in installed bytes.

use super::account::{Account, Part, Share};
use crate::record::SizeTree;

const MOST_CAUSES: usize = 4;
/// A cause is at least one part in this many of the largest.
const SLIGHTEST_CAUSE: i128 = 20;
/// A package says more than a directory does, so packages need only explain this share of what directories would.
const ENOUGH_FOR_PACKAGES: f64 = 0.5;

/// `unclaimed` is the account by directory of the files in no package.
pub(super) fn choose(
    by_package: Option<&Account>,
    by_directory: Option<&Account>,
    unclaimed: Option<Account>,
) -> Vec<Share> {
    let placed = by_package.zip(unclaimed).and_then(|(by_package, unclaimed)| with_places(by_package, unclaimed));
    let chosen = match (placed.as_ref().or(by_package), by_directory) {
        (Some(packages), Some(directories)) if explained(packages) < explained(directories) * ENOUGH_FOR_PACKAGES => {
            Some(directories)
        }
        (packages, directories) => packages.or(directories),
    };
    chosen.into_iter().flat_map(foremost).cloned().collect()
}

/// With the places of the files in no package in place of their one row. `None` if they are not the same files.
fn with_places(by_package: &Account, unclaimed: Account) -> Option<Account> {
    let (rest, mut items): (Vec<Share>, _) =
        by_package.items.iter().cloned().partition(|share| share.part == Part::Unowned);
    let rest_bytes = rest.first().map_or(0, |share| share.growth_bytes);
    if rest_bytes != unclaimed.growth_bytes {
        return None;
    }
    let moved_bytes = by_package.moved_bytes - rest_bytes.abs() + unclaimed.moved_bytes;
    items.extend(unclaimed.items);
    Some(Account::new(by_package.growth_bytes, moved_bytes, items))
}

fn foremost(account: &Account) -> impl Iterator<Item = &Share> {
    let largest = account.items.first().map_or(0, Share::weight);
    account.items.iter().take(MOST_CAUSES).filter(move |share| share.weight() * SLIGHTEST_CAUSE >= largest)
}

/// The share of all that moved for which the foremost rows name a package or a place.
fn explained(account: &Account) -> f64 {
    let telling = foremost(account).filter(|share| share.part != Part::Unowned && share.name != SizeTree::ROOT);
    telling.map(Share::weight).sum::<i128>() as f64 / account.moved_bytes.max(1) as f64
}
