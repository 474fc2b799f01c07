//! A plan in the making: for each name, what is installed, what could be, and what is chosen.

use std::cell::Cell;
use std::io;

use super::index::{Id, Index, Rank};
use super::relation::Relation;
use super::version;
use crate::Watch;
use crate::weigh::install::limits;
use crate::weigh::install::names::Name;
use crate::weigh::io::interruptible;

/// Comparing this much of a version counts as one more step.
const BYTES_PER_STEP: usize = 32;

#[derive(Clone, Copy, Default)]
pub(super) struct Slot {
    /// What the base has.
    pub installed: Option<Id>,
    /// The one version that may be chosen anew. apt considers no other.
    pub candidate: Option<Id>,
    /// What the system has once the plan is carried out.
    pub chosen: Option<Id>,
    /// The request allows no other choice.
    pub is_fixed: bool,
}

impl Slot {
    /// The version to download, if there is one.
    pub fn fetched(self) -> Option<Id> {
        self.chosen.filter(|_| self.chosen != self.installed)
    }
}

pub(super) struct Selection<'a> {
    pub index: &'a Index,
    slots: Vec<Slot>,
    steps: Cell<u64>,
    watch: &'a dyn Watch,
}

impl<'a> Selection<'a> {
    pub fn new(index: &'a Index, installed: &[Id], watch: &'a dyn Watch) -> Self {
        let mut slots = vec![Slot::default(); index.names.count()];
        for id in index.all_preferred() {
            slots[index.entry(id).name.place()].candidate = Some(id);
        }
        for &id in installed.iter().rev() {
            let slot = &mut slots[index.entry(id).name.place()];
            if slot.installed.is_none() {
                let candidate = Some(upgrade_of(id, index));
                *slot = Slot { installed: Some(id), candidate, chosen: Some(id), is_fixed: false };
            }
        }
        Self { index, slots, steps: Cell::new(0), watch }
    }

    pub fn slot(&self, name: Name) -> Slot {
        self.slots[name.place()]
    }

    pub fn slot_mut(&mut self, name: Name) -> &mut Slot {
        &mut self.slots[name.place()]
    }

    /// The slot of the name that this package has.
    pub fn slot_of(&self, id: Id) -> Slot {
        self.slot(self.index.entry(id).name)
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.count_steps(self.slots.len() / 64);
        self.slots.iter().copied()
    }

    /// The packages, in any version, of which a relation speaks.
    pub fn matching(&self, relation: Relation) -> impl Iterator<Item = Id> {
        self.count_steps(1);
        let is_within = move |provided: Option<Name>| {
            self.count_steps(1);
            let Some((operator, bound)) = relation.bound else { return true };
            let Some(provided) = provided else { return false };
            let (provided, bound) = (self.index.texts.text(provided), self.index.texts.text(bound));
            self.count_steps((provided.len() + bound.len()) / BYTES_PER_STEP);
            operator.allows(version::compare(provided, bound))
        };
        // Past the limit no answer is used, so none is worth the time.
        let providers = self.index.providers(relation.target).take_while(|_| self.steps.get() <= limits::STEPS.max);
        providers.filter(move |provider| is_within(provider.version)).map(|provider| provider.id)
    }

    /// Those packages for any of a group's relations that are their name's `role`, such as its candidate.
    pub fn meeting(&self, group: &[Relation], role: fn(Slot) -> Option<Id>) -> impl Iterator<Item = Id> {
        let all = group.iter().flat_map(|&relation| self.matching(relation));
        all.filter(move |&id| role(self.slot_of(id)) == Some(id))
    }

    pub fn is_met(&self, group: &[Relation]) -> bool {
        self.meeting(group, |slot| slot.chosen).next().is_some()
    }

    pub fn was_met(&self, group: &[Relation]) -> bool {
        self.meeting(group, |slot| slot.installed).next().is_some()
    }

    /// [`Self::meeting`], for a conflict of `owner`. No package conflicts with itself.
    pub fn opposed(&self, owner: Id, conflict: &[Relation], role: fn(Slot) -> Option<Id>) -> Vec<Id> {
        let own_name = self.index.entry(owner).name;
        self.meeting(conflict, role).filter(|&id| self.index.entry(id).name != own_name).collect()
    }

    pub fn count_steps(&self, steps: usize) {
        self.steps.set(self.steps.get() + steps as u64);
    }

    /// Fails once the work is past its limit, or the run is to stop.
    pub fn check(&self) -> io::Result<()> {
        limits::STEPS.check(self.steps.get())?;
        interruptible::check(self.watch)
    }
}

/// The version of the highest rank that is no earlier than `installed`, and of those the latest.
fn upgrade_of(installed: Id, index: &Index) -> Id {
    let rank = |id| index.entry(id).rank.max((id == installed).then_some(Rank::UpgradesOnly));
    let later = index.versions(index.entry(installed).name).filter(|&id| index.compare(id, installed).is_gt());
    let best =
        later.chain([installed]).max_by(|&one, &other| rank(one).cmp(&rank(other)).then(index.compare(one, other)));
    best.unwrap_or(installed)
}
