//! Settles what the first pass leaves unmet or in conflict.
//!
//! Here apt starts a resolver that weighs packages by scores. This is a simpler rule, so its plans are flagged.

use anyhow::{Result, bail};
use foldhash::HashSet;

use super::descent::Descent;
use super::index::Id;
use super::obstacle::{self, Obstacle};
use super::relation::Kind;
use super::selection::Selection;

/// Returns the first fault that had to be settled, in words. Fails if one cannot be.
pub(super) fn repair(descent: &mut Descent) -> Result<Option<String>> {
    let mut first = None;
    let mut retried = HashSet::default();
    loop {
        let mut is_sound = true;
        for id in Vec::from_iter(descent.selection.slots().filter_map(|slot| slot.chosen)) {
            let fault = fault(id, &descent.selection);
            descent.selection.check()?;
            let Some(fault) = fault else { continue };
            is_sound = false;
            if !settle(id, fault, descent, &mut retried)? {
                descent.obstacles.insert(id, fault);
                let doubt = if first.is_some() { "; apt's resolver may find a way where isoprof does not" } else { "" };
                bail!("{}{doubt}", obstacle::explain(id, &descent.obstacles, &descent.selection));
            }
            first.get_or_insert_with(|| describe(id, fault, &descent.selection));
        }
        if is_sound {
            return Ok(first);
        }
    }
}

/// What is wrong with a package, if it is still chosen. A fault that the base already had is not the plan's.
fn fault<'a>(id: Id, selection: &Selection<'a>) -> Option<Obstacle<'a>> {
    let is_kept = |id| selection.slot_of(id).installed == Some(id);
    if selection.slot_of(id).chosen != Some(id) {
        return None;
    }
    selection.index.groups(id).find_map(|group| match group[0].kind {
        Kind::Depends if !selection.is_met(group) && (!is_kept(id) || selection.was_met(group)) => {
            Some(Obstacle::Unmet(group))
        }
        Kind::Conflicts => {
            let mut rivals = selection.opposed(id, group, |slot| slot.chosen).into_iter();
            rivals.find(|&rival| !is_kept(id) || !is_kept(rival)).map(Obstacle::Clash)
        }
        _ => None,
    })
}

fn describe(id: Id, fault: Obstacle, selection: &Selection) -> String {
    let index = selection.index;
    match fault {
        Obstacle::Unmet(group) => format!("{} is left without {}", index.name_of(id), index.spell(group)),
        Obstacle::Clash(rival) => format!("{} conflicts with {}", index.name_of(id), index.name_of(rival)),
    }
}

/// Each package gets one try at a remedy that adds to the plan. Every other remedy rules a version out, so this ends.
fn settle<'a>(id: Id, fault: Obstacle<'a>, descent: &mut Descent<'a>, retried: &mut HashSet<Id>) -> Result<bool> {
    let parties = match fault {
        Obstacle::Unmet(_) => vec![(id, fault)],
        Obstacle::Clash(rival) => vec![(rival, Obstacle::Clash(id)), (id, fault)],
    };
    for &(party, _) in &parties {
        let slot = descent.selection.slot_of(party);
        let has_upgrade = slot.installed == Some(party) && slot.candidate != Some(party);
        if has_upgrade && retried.insert(party) && descent.install(descent.selection.index.entry(party).name)? {
            return Ok(true);
        }
    }
    if let Obstacle::Unmet(_) = fault
        && retried.insert(id)
    {
        for group in descent.selection.index.groups(id).filter(|group| group[0].kind == Kind::Depends) {
            if !descent.selection.is_met(group) {
                descent.meet(group, false)?;
            }
        }
        return Ok(true);
    }
    Ok(parties.into_iter().any(|(party, obstacle)| rule_out(party, obstacle, descent)))
}

fn rule_out<'a>(id: Id, obstacle: Obstacle<'a>, descent: &mut Descent<'a>) -> bool {
    let (name, slot) = (descent.selection.index.entry(id).name, descent.selection.slot_of(id));
    if slot.fetched().is_some() && !slot.is_fixed {
        descent.give_up(name);
    } else if descent.is_removable(name) {
        let slot = descent.selection.slot_mut(name);
        (slot.candidate, slot.chosen) = (None, None);
    } else {
        return false;
    }
    descent.obstacles.entry(id).or_insert(obstacle);
    true
}
