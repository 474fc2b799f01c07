//! The first pass of apt's classic solver: greedy and depth-first, taking the first alternative that can be installed.

use std::cmp::Reverse;

use anyhow::Result;
use foldhash::HashMap;

use super::index::Id;
use super::obstacle::{Obstacle, Obstacles};
use super::relation::{Kind, Relation};
use super::selection::Selection;
use crate::weigh::install::limits;
use crate::weigh::install::names::{Lists, Name};

pub(super) struct Descent<'a> {
    pub selection: Selection<'a>,
    pub obstacles: Obstacles<'a>,
    recommends: bool,
    /// For each name, the base's packages that want it, and in which versions.
    dependants: Lists<(Id, Relation)>,
    /// For each source package, the upgrades for the base that were built from it.
    upgrades: HashMap<(Name, Name), Vec<Id>>,
    depth: u64,
}

/// What must become of the base's packages if one more is to be installed.
#[derive(Default)]
struct Room {
    upgrade: Vec<Name>,
    remove: Vec<Name>,
}

impl<'a> Descent<'a> {
    pub fn new(selection: Selection<'a>, recommends: bool) -> Self {
        let index = selection.index;
        let mut dependants = Lists::default();
        let mut upgrades = HashMap::<_, Vec<_>>::default();
        for slot in selection.slots() {
            let Some(installed) = slot.installed else { continue };
            for &relation in index.groups(installed).flatten().filter(|relation| is_wanted(relation, recommends)) {
                dependants.push(relation.target, (installed, relation));
            }
            if let Some(upgrade) = slot.candidate.filter(|&candidate| candidate != installed) {
                upgrades.entry(index.entry(upgrade).source).or_default().push(upgrade);
            }
        }
        Self { selection, obstacles: Obstacles::default(), recommends, dependants, upgrades, depth: 0 }
    }

    /// Chooses the requested packages and what they bring. Some choices may be left unmet or in conflict.
    pub fn request(&mut self, requested: &[Id]) -> Result<()> {
        let mut names = Vec::new();
        for &id in requested {
            let name = self.name(id);
            let slot = self.selection.slot_mut(name);
            (slot.candidate, slot.chosen, slot.is_fixed) = (Some(id), Some(id), true);
            names.push(name);
        }
        // apt goes by the order of its index, and not by that of the command line.
        names.sort();
        names.into_iter().try_for_each(|name| self.install(name).map(drop))
    }

    /// Chooses a name's candidate and what that brings. Returns whether it could.
    pub fn install(&mut self, name: Name) -> Result<bool> {
        self.selection.check()?;
        let slot = self.selection.slot(name);
        let Some(id) = slot.candidate else { return Ok(false) };
        match (slot.chosen == Some(id), slot.is_fixed) {
            (false, true) => return Ok(false),
            (true, false) if self.is_content(id) => return Ok(true),
            _ => {}
        }
        if let Some(hopeless) = self.hopeless_dependency(id).filter(|_| slot.installed != Some(id)) {
            self.obstacles.entry(id).or_insert(Obstacle::Unmet(hopeless));
            self.give_up(name);
            return Ok(false);
        }
        // What is met now is passed over, even if it is no longer met when its turn comes.
        let wants = self.wants(id).filter(|group| slot.is_fixed || !self.selection.is_met(group)).collect();
        let mut room = Room::default();
        let has_room = self.make_room(id, slot.is_fixed, &mut room);
        if !has_room && !slot.is_fixed {
            return Ok(false);
        }
        room.upgrade.extend(self.outgrown_dependants(id));

        // Nothing that it brings may displace it.
        let on_trial = self.selection.slot_mut(name);
        (on_trial.chosen, on_trial.is_fixed) = (Some(id), true);
        self.depth += 1;
        limits::CHAIN.check(self.depth)?;
        let is_complete = self.bring(id, wants, room, slot.is_fixed)?;
        self.depth -= 1;
        self.selection.slot_mut(name).is_fixed = slot.is_fixed;
        if !is_complete {
            self.give_up(name);
        }
        Ok(is_complete && has_room)
    }

    /// A package that is not `firm` stops at its first failure. What it has brought by then stays chosen.
    fn bring(&mut self, id: Id, wants: Vec<&'a [Relation]>, room: Room, firm: bool) -> Result<bool> {
        let mut is_complete = true;
        self.upgrade_siblings(id)?;
        for name in room.upgrade {
            is_complete &= self.selection.slot(name).fetched().is_some() || self.install(name)? || self.remove(name);
            if !is_complete && !firm {
                return Ok(false);
            }
        }
        for group in wants {
            let is_must = group[0].kind == Kind::Depends;
            if self.selection.is_met(group) {
                if firm && is_must {
                    self.fix_only_choice(group)?;
                }
            } else if is_must && !self.meet(group, firm)? {
                self.obstacles.entry(id).or_insert(Obstacle::Unmet(group));
                if !firm {
                    return Ok(false);
                }
                is_complete = false;
            } else if !is_must && !self.was_done_without(id, group) {
                self.meet(group, false)?;
            }
        }
        Ok(room.remove.into_iter().fold(is_complete, |so_far, name| self.remove(name) && so_far))
    }

    /// Installs the first alternative that can be. If the need is `firm` and there is only one, that is fixed too.
    pub fn meet(&mut self, group: &[Relation], firm: bool) -> Result<bool> {
        let alternatives = self.alternatives(group);
        self.selection.check()?;
        for &id in &alternatives {
            let name = self.name(id);
            let slot = self.selection.slot_mut(name);
            if slot.candidate != Some(id) {
                continue;
            }
            if firm && alternatives.len() == 1 && !slot.is_fixed {
                (slot.chosen, slot.is_fixed) = (Some(id), true);
            }
            if self.install(name)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Upgrades come first, and then the rest from left to right.
    fn alternatives(&self, group: &[Relation]) -> Vec<Id> {
        let selection = &self.selection;
        let mut all = Vec::new();
        for relation in group.chunks(1) {
            let first = all.len();
            all.extend(selection.meeting(relation, |slot| slot.candidate));
            all[first..].sort_by_key(|&id| {
                let (entry, slot) = (selection.index.entry(id), selection.slot_of(id));
                let is_real_name = entry.name == relation[0].target;
                let merits =
                    [slot.is_fixed, slot.installed.is_some(), is_real_name, entry.is_essential, entry.is_protected];
                (Reverse(merits), entry.priority, Reverse(entry.name))
            });
        }
        all.sort_by_key(|&id| selection.slot_of(id).installed.is_none());
        all.dedup();
        all.retain(|&id| !self.is_ruled_out(id));
        all
    }

    fn is_ruled_out(&self, id: Id) -> bool {
        let slot = self.selection.slot_of(id);
        slot.is_fixed && slot.chosen.is_none()
    }

    /// If only one version of one package can meet a firm need, it is as firm.
    fn fix_only_choice(&mut self, group: &[Relation]) -> Result<()> {
        let candidates = self.selection.meeting(group, |slot| slot.candidate);
        let either = candidates.chain(self.selection.meeting(group, |slot| slot.installed));
        let mut choices: Vec<_> = either.filter(|&id| !self.is_ruled_out(id)).collect();
        choices.dedup();
        if let [only] = choices[..]
            && !self.selection.slot_of(only).is_fixed
        {
            self.selection.slot_mut(self.name(only)).is_fixed = true;
            self.install(self.name(only))?;
        }
        Ok(())
    }

    /// An upgrade does not bring what the earlier version recommended in vain.
    fn was_done_without(&self, id: Id, recommended: &[Relation]) -> bool {
        let Some(earlier) = self.selection.slot_of(id).installed else { return false };
        let is_same = |old: &Relation| old.kind == Kind::Recommends && old.target == recommended[0].target;
        let groups = self.selection.index.groups(earlier).inspect(|group| self.selection.count_steps(group.len()));
        let same: Vec<_> = groups.filter(|group| group.iter().any(is_same)).collect();
        !same.is_empty() && !same.iter().any(|group| self.selection.was_met(group))
    }

    /// apt keeps the packages of one source at one version.
    fn upgrade_siblings(&mut self, id: Id) -> Result<()> {
        let built_with_it = self.upgrades.get(&self.selection.index.entry(id).source).map_or(&[][..], Vec::as_slice);
        self.selection.count_steps(built_with_it.len());
        let mut upgraded = Vec::new();
        for &sibling in built_with_it {
            let name = self.selection.index.entry(sibling).name;
            let slot = self.selection.slot_mut(name);
            if slot.candidate == Some(sibling) && slot.chosen != Some(sibling) && !slot.is_fixed {
                slot.chosen = Some(sibling);
                upgraded.push(name);
            }
        }
        upgraded.into_iter().try_for_each(|name| self.install(name).map(drop))
    }

    /// The base's packages that wanted the installed version of this name, and will not take `id`.
    fn outgrown_dependants(&self, id: Id) -> Vec<Name> {
        let Some(earlier) = self.selection.slot_of(id).installed.filter(|&earlier| earlier != id) else {
            return Vec::new();
        };
        let takes = |relation, version| self.selection.matching(relation).any(|id| id == version);
        let dependants = self.dependants.of(self.name(id));
        let outgrown = dependants.filter(|&(_, relation)| takes(relation, earlier) && !takes(relation, id));
        outgrown.map(|(dependant, _)| self.name(dependant)).collect()
    }

    /// Takes what conflicts with `id` out of the plan. If `firm`, it can never come back. Returns whether that worked.
    fn make_room(&mut self, id: Id, firm: bool, room: &mut Room) -> bool {
        let mut has_room = true;
        for conflict in self.selection.index.groups(id).filter(|group| group[0].kind == Kind::Conflicts) {
            if !firm && self.selection.opposed(id, conflict, |slot| slot.chosen).is_empty() {
                continue;
            }
            let mut candidates = self.selection.opposed(id, conflict, |slot| slot.candidate);
            candidates.sort();
            for &rival in &candidates {
                let name = self.name(rival);
                let slot = self.selection.slot_mut(name);
                if slot.installed == Some(rival) {
                    continue;
                }
                if slot.fetched().is_some() && slot.is_fixed {
                    self.obstacles.entry(id).or_insert(Obstacle::Clash(rival));
                    has_room = false;
                    continue;
                }
                slot.chosen = slot.chosen.and(slot.installed);
                if firm {
                    slot.candidate = slot.chosen;
                    slot.is_fixed |= slot.installed.is_none();
                    self.obstacles.entry(rival).or_insert(Obstacle::Clash(id));
                }
            }
            for rival in self.selection.opposed(id, conflict, |slot| slot.installed) {
                let (name, slot) = (self.name(rival), self.selection.slot_of(rival));
                let is_way_out = |candidate: Id| candidate != rival && candidates.binary_search(&candidate).is_err();
                if slot.candidate.is_some_and(is_way_out) {
                    room.upgrade.push(name);
                } else if !self.is_removable(name) {
                    self.obstacles.entry(id).or_insert(Obstacle::Clash(rival));
                    has_room = false;
                } else if firm {
                    let slot = self.selection.slot_mut(name);
                    (slot.candidate, slot.chosen, slot.is_fixed) = (None, None, true);
                    self.obstacles.entry(rival).or_insert(Obstacle::Clash(id));
                } else {
                    room.remove.push(name);
                }
            }
        }
        has_room
    }

    pub fn is_removable(&self, name: Name) -> bool {
        let slot = self.selection.slot(name);
        let Some(entry) = slot.chosen.map(|id| self.selection.index.entry(id)) else { return true };
        !slot.is_fixed && !entry.is_essential && !entry.is_protected
    }

    fn remove(&mut self, name: Name) -> bool {
        let is_removable = self.is_removable(name);
        if is_removable {
            self.selection.slot_mut(name).chosen = None;
        }
        is_removable
    }

    /// Leaves a name as the base has it, for good, unless the request allows no other choice.
    pub fn give_up(&mut self, name: Name) {
        let slot = self.selection.slot_mut(name);
        if !slot.is_fixed {
            slot.chosen = slot.chosen.and(slot.installed);
            slot.candidate = slot.installed;
        }
    }

    /// A dependency that neither a chosen package nor a candidate could meet.
    fn hopeless_dependency(&self, id: Id) -> Option<&'a [Relation]> {
        let has_candidate = |group| self.selection.meeting(group, |slot| slot.candidate).next().is_some();
        let mut dependencies = self.selection.index.groups(id).filter(|group| group[0].kind == Kind::Depends);
        dependencies.find(|group| !has_candidate(group) && !self.selection.is_met(group))
    }

    /// Whether all that a package wants is chosen, and nothing that it conflicts with.
    fn is_content(&self, id: Id) -> bool {
        let mut conflicts = self.selection.index.groups(id).filter(|group| group[0].kind == Kind::Conflicts);
        self.wants(id).all(|group| self.selection.is_met(group))
            && conflicts.all(|conflict| self.selection.opposed(id, conflict, |slot| slot.chosen).is_empty())
    }

    fn wants(&self, id: Id) -> impl Iterator<Item = &'a [Relation]> {
        let groups = self.selection.index.groups(id).inspect(|_| self.selection.count_steps(1));
        groups.filter(|group| is_wanted(&group[0], self.recommends))
    }

    fn name(&self, id: Id) -> Name {
        self.selection.index.entry(id).name
    }
}

fn is_wanted(relation: &Relation, recommends: bool) -> bool {
    relation.kind == Kind::Depends || (recommends && relation.kind == Kind::Recommends)
}
