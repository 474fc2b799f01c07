//! What `apt-get install` would choose.

use anyhow::{Result, bail};
use foldhash::HashSet;

use super::descent::Descent;
use super::index::{Id, Index};
use super::relation::Kind;
use super::selection::Selection;
use super::{lookup, repair};
use crate::Watch;

pub(super) struct Plan {
    /// In order.
    pub requested: Vec<Id>,
    /// What is downloaded, in order of name's first mention.
    pub fetched: Vec<Id>,
    /// The base's packages that are upgraded or removed.
    pub displaced: Vec<Id>,
    /// The fault for which apt would start its resolver, and so might choose otherwise.
    pub doubt: Option<String>,
}

pub(super) fn named(index: &Index, names: &[String], base: &[Id], recommends: bool, watch: &dyn Watch) -> Result<Plan> {
    let selection = Selection::new(index, base, watch);
    let requested = names.iter().map(|name| lookup::find(name, &selection, watch)).collect::<Result<_>>()?;
    resolve(selection, requested, recommends)
}

/// The Essential and required packages, among which apt counts itself, with what they depend on.
pub(super) fn minimal(index: &Index, watch: &dyn Watch) -> Result<Plan> {
    let is_core = |&id: &Id| index.entry(id).is_essential || index.entry(id).is_required();
    resolve(Selection::new(index, &[], watch), index.all_preferred().filter(is_core).collect(), false)
}

fn resolve(selection: Selection, mut requested: Vec<Id>, recommends: bool) -> Result<Plan> {
    let index = selection.index;
    requested.sort();
    requested.dedup();
    let mut descent = Descent::new(selection, recommends);
    descent.request(&requested)?;
    if let Some(&lost) = requested.iter().find(|&&id| descent.selection.slot_of(id).chosen != Some(id)) {
        bail!("two versions of {} are named", index.name_of(lost));
    }
    let doubt = repair::repair(&mut descent)?;
    let selection = descent.selection;
    let in_use = in_use(&selection, &requested)?;
    let fetched = selection.slots().filter_map(|slot| slot.fetched()).filter(|id| in_use.contains(id)).collect();
    let displaced = selection.slots().filter_map(|slot| slot.installed.filter(|_| slot.chosen != slot.installed));
    Ok(Plan { requested, fetched, displaced: displaced.collect(), doubt })
}

/// The chosen packages, without those that were brought by one that was given up afterwards.
fn in_use(selection: &Selection, requested: &[Id]) -> Result<HashSet<Id>> {
    let index = selection.index;
    let stays_anyway = |&id: &Id| {
        let entry = index.entry(id);
        selection.slot_of(id).installed.is_some() || entry.is_essential || entry.is_protected
    };
    let mut pending: Vec<_> = selection.slots().filter_map(|slot| slot.chosen).filter(stays_anyway).collect();
    pending.extend(requested);
    let mut reached = HashSet::from_iter(pending.iter().copied());
    while let Some(id) = pending.pop() {
        for group in index.groups(id).filter(|group| group[0].kind != Kind::Conflicts) {
            pending.extend(selection.meeting(group, |slot| slot.chosen).filter(|&id| reached.insert(id)));
        }
        selection.check()?;
    }
    Ok(reached)
}
