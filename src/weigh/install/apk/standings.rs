//! A plan in the making: which packages are chosen, and which are ruled out as a consequence.

use std::io;

use super::dependency::Dependency;
use super::index::{Id, Index, Provider};
use crate::Watch;
use crate::weigh::install::limits;
use crate::weigh::install::names::Name;
use crate::weigh::io::interruptible;
use crate::weigh::io::limits::Allowance;

#[derive(Clone, Copy)]
pub(super) enum Standing {
    Open,
    Chosen,
    Out(Reason),
}

/// Why a package cannot be installed.
#[derive(Clone, Copy)]
pub(super) enum Reason {
    /// Only another base has it.
    NotOffered,
    /// A condition of this package rules it out, or of the request if there is none.
    Unsuitable(Option<Id>, Dependency<Name>),
    /// This chosen package provides one of its names, or has it in its conflicts.
    Rival(Id),
    /// Nothing is left to meet this dependency of its own.
    Unmet(Dependency<Name>),
}

pub(super) struct Standings<'a> {
    pub index: &'a Index,
    standings: Vec<Standing>,
    /// For each name, the first chosen package that provides it.
    holders: Vec<Option<Provider>>,
    /// Names that have lost a provider since [`Self::take_narrowed`].
    narrowed: Vec<Name>,
    steps: Allowance,
    watch: &'a dyn Watch,
}

impl<'a> Standings<'a> {
    pub fn new(index: &'a Index, installed: &[Id], watch: &'a dyn Watch) -> Self {
        let at_first = |id| if index.entry(id).is_offered { Standing::Open } else { Standing::Out(Reason::NotOffered) };
        let mut standings: Vec<_> = index.ids().map(at_first).collect();
        for id in installed {
            standings[id.place()] = Standing::Open;
        }
        let holders = vec![None; index.names.count()];
        Self { index, standings, holders, narrowed: Vec::new(), steps: Allowance::new(limits::STEPS), watch }
    }

    pub fn of(&self, id: Id) -> Standing {
        self.standings[id.place()]
    }

    pub fn is_open(&self, id: Id) -> bool {
        matches!(self.of(id), Standing::Open)
    }

    pub fn is_chosen(&self, id: Id) -> bool {
        matches!(self.of(id), Standing::Chosen)
    }

    pub fn holder(&self, name: Name) -> Option<Provider> {
        self.holders[name.place()]
    }

    /// The providers of a name that are not ruled out.
    pub fn remaining(&self, name: Name) -> io::Result<Vec<Provider>> {
        let mut providers: Vec<_> = self.index.providers(name).collect();
        self.count_steps(providers.len())?;
        providers.retain(|provider| !matches!(self.of(provider.id), Standing::Out(_)));
        Ok(providers)
    }

    /// Marks an open package as chosen. Two packages may share a name only if neither gives it a version.
    pub fn choose(&mut self, id: Id) -> io::Result<()> {
        self.standings[id.place()] = Standing::Chosen;
        for (name, own) in self.index.provides(id) {
            self.holders[name.place()].get_or_insert(own);
            for rival in self.remaining(name)? {
                if own.version.is_some() || rival.version.is_some() {
                    self.rule_out(rival.id, Reason::Rival(id))?;
                }
            }
        }
        Ok(())
    }

    /// Rules out the providers that do not suit a condition of `owner`. Returns one that is chosen already, if any is.
    pub fn impose(&mut self, owner: Option<Id>, condition: Dependency<Name>) -> io::Result<Option<Id>> {
        for provider in self.remaining(condition.name)? {
            let is_own_conflict = condition.is_conflict && Some(provider.id) == owner;
            if is_own_conflict || self.index.suits(provider, condition) {
                continue;
            }
            if self.is_chosen(provider.id) {
                return Ok(Some(provider.id));
            }
            self.rule_out(provider.id, Reason::Unsuitable(owner, condition))?;
        }
        Ok(None)
    }

    /// Rules out an open package, and then those that cannot do without it.
    pub fn rule_out(&mut self, first: Id, reason: Reason) -> io::Result<()> {
        let mut pending = vec![(first, reason)];
        while let Some((id, reason)) = pending.pop() {
            if !self.is_open(id) {
                continue;
            }
            self.standings[id.place()] = Standing::Out(reason);
            for (name, _) in self.index.provides(id) {
                self.narrowed.push(name);
                let remaining = self.remaining(name)?;
                for (dependant, dependency) in self.index.dependants(name) {
                    self.count_steps(remaining.len())?;
                    if self.is_open(dependant) && !remaining.iter().any(|&it| self.index.suits(it, dependency)) {
                        pending.push((dependant, Reason::Unmet(dependency)));
                    }
                }
            }
        }
        Ok(())
    }

    pub fn take_narrowed(&mut self) -> Vec<Name> {
        std::mem::take(&mut self.narrowed)
    }

    /// Fails once the work is past its limit, or the run is to stop.
    pub fn count_steps(&self, steps: usize) -> io::Result<()> {
        self.steps.draw(1 + steps as u64)?;
        interruptible::check(self.watch)
    }
}
