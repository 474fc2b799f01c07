//! Keeps the entries of the system's packages that remain, and says where a database lists others too.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::record::{Field, Gap, Parcel};
use crate::sys::trace::touches::Reach;
use crate::weigh::analyze::ownership::listed_files;
use crate::weigh::analyze::packages::trim::{self, Trimmed};
use crate::weigh::analyze::packages::{self, Installed, Inventory};
use crate::weigh::used::selection::Selection;

/// The absolute paths of the files that get other contents, and those.
pub(super) type Rewritten = Vec<(Vec<u8>, Vec<u8>)>;

/// What is known of a slim image's packages.
pub(crate) enum Remaining {
    /// For each manager, how many still have a file.
    Counted(BTreeMap<String, usize>),
    /// The parcel's could not be told, so its databases were kept as they are.
    Untrimmed,
    /// The parcel has a database of a kind that isoprof does not know, and no other.
    Unread,
    /// The parcel has no database either.
    Unlisted,
}

/// A database among the `kept` stays as it is. That the service touched one is no reason to list what is gone.
pub(super) fn add(selection: &mut Selection, kept: &Selection) -> Result<(Rewritten, Remaining)> {
    let tree = selection.tree;
    // Without a database they are still a sign of packages, and the image is not taken for one that has none.
    for path in trim::release_files() {
        add_if_present(selection, path, Reach::Target)?;
    }
    let installed = match packages::inventory(tree, tree.watch()) {
        Ok(Inventory::Listed(installed)) => installed,
        Ok(Inventory::Unlisted { .. }) => return Ok((Vec::new(), add_untouched(selection, Remaining::Unlisted)?)),
        Err(_) => return Ok((Vec::new(), add_untouched(selection, Remaining::Unread)?)),
    };
    let remaining = remaining(selection, &installed);
    let Trimmed { whole, rewritten } = trim::trim(tree, &installed, &remaining, tree.watch())?;
    for path in whole {
        add_if_present(selection, &path, Reach::Contents)?;
    }
    let mut by_real_path = Rewritten::new();
    for (path, contents) in rewritten {
        let node = selection.add(path.as_bytes(), Reach::Target).filter(|&node| !kept.contains(node));
        by_real_path.extend(node.map(|node| (tree.path(node), contents)));
    }
    Ok((by_real_path, Remaining::Counted(count(remaining.iter().map(|package| package.manager)))))
}

/// One with no list of its files may have some here.
fn remaining<'p>(selection: &Selection, installed: &'p [Installed]) -> Vec<&'p Installed> {
    let files = selection.files();
    let remains = |package: &&Installed| {
        let listed = listed_files(selection.tree, &package.owned);
        listed.is_none_or(|listed| listed.iter().any(|file| files.contains(file)))
    };
    installed.iter().filter(remains).collect()
}

fn add_untouched(selection: &mut Selection, if_there_is_none: Remaining) -> Result<Remaining> {
    let mut has_one = false;
    for path in trim::untouched().whole {
        has_one |= add_if_present(selection, &path, Reach::Contents)?;
    }
    Ok(if has_one { Remaining::Untrimmed } else { if_there_is_none })
}

fn add_if_present(selection: &mut Selection, path: &str, reach: Reach) -> Result<bool> {
    let is_present = selection.tree.find(path.as_bytes())?.is_some();
    if is_present {
        selection.add(path.as_bytes(), reach);
    }
    Ok(is_present)
}

fn count<'a>(managers: impl Iterator<Item = &'a str>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    managers.for_each(|manager| *counts.entry(manager.to_owned()).or_default() += 1);
    counts
}

impl Remaining {
    /// `slim` is the image as it was then weighed, so whatever made a database list too much is noticed.
    pub fn caveats(&self, slim: &Parcel) -> Vec<Gap> {
        let note = |reason: &str| Gap::note(Field::Used, reason);
        match self {
            Self::Counted(remaining) => {
                let listed = count(slim.package_items().iter().map(|package| package.manager.as_str()));
                let excess = |(manager, listed): (String, usize)| {
                    let left = remaining.get(&manager).copied().unwrap_or(0);
                    let counts = format!("{listed} listed, {left} with a file there");
                    let reason = format!("the slim image's {manager} database lists packages that are gone ({counts})");
                    (listed > left).then(|| note(&reason))
                };
                listed.into_iter().filter_map(excess).collect()
            }
            Self::Untrimmed => vec![note(
                "the parcel's packages could not be told, so the slim image has whole databases, which may list \
                 packages that are gone",
            )],
            Self::Unread => vec![note(
                "isoprof cannot read the parcel's package database, so the slim image has it only if --keep names it",
            )],
            Self::Unlisted => Vec::new(),
        }
    }
}
