//! What `apk add` would choose.
//!
//! apk never takes a choice back. What is forced comes first, and each choice rules out what no longer fits.

use std::cmp::Ordering;
use std::collections::VecDeque;

use anyhow::{Result, bail};
use foldhash::{HashMap, HashSet};

use super::dependency::Dependency;
use super::index::{Id, Index, Provider};
use super::standings::{Reason, Standings};
use super::{obstacle, version};
use crate::Watch;
use crate::weigh::install::names::Name;

pub(super) struct Plan {
    /// The packages that meet the request itself, in order.
    pub requested: Vec<Id>,
    pub fetched: Vec<Id>,
    /// The base's packages that are upgraded or removed.
    pub displaced: Vec<Id>,
    /// Those of them that no other version replaces.
    pub removed: Vec<Id>,
}

pub(super) fn resolve(index: &Index, request: &[Dependency<Name>], base: &[Id], watch: &dyn Watch) -> Result<Plan> {
    let mut solver = Solver {
        index,
        standings: Standings::new(index, base, watch),
        installed: base.iter().copied().collect(),
        needs: HashMap::default(),
        unexamined: VecDeque::new(),
        put_off: VecDeque::new(),
        companions: VecDeque::new(),
    };
    for &condition in request {
        solver.require(None, condition)?;
    }
    solver.meet_needs()?;
    for &id in base {
        solver.keep(id)?;
    }
    solver.check_all_met()?;

    let Solver { standings, installed, .. } = solver;
    let holder = |name| standings.holder(name).map(|provider| provider.id);
    let mut requested: Vec<_> = request.iter().filter(|it| !it.is_conflict).filter_map(|it| holder(it.name)).collect();
    requested.sort();
    requested.dedup();
    let fetched = index.ids().filter(|&id| standings.is_chosen(id) && !installed.contains(&id)).collect();
    let displaced: Vec<_> = base.iter().copied().filter(|&id| !standings.is_chosen(id)).collect();
    let removed = displaced.iter().copied().filter(|&id| holder(index.entry(id).name).is_none()).collect();
    Ok(Plan { requested, fetched, displaced, removed })
}

struct Solver<'a> {
    index: &'a Index,
    standings: Standings<'a>,
    installed: HashSet<Id>,
    /// For each name that must be provided, the first package that said so, and how. The request is no package.
    needs: HashMap<Name, (Option<Id>, Dependency<Name>)>,
    /// Needs that may have only one provider left.
    unexamined: VecDeque<Name>,
    /// Needs that had several.
    put_off: VecDeque<Name>,
    /// Packages whose `install_if` may now hold.
    companions: VecDeque<Id>,
}

impl Solver<'_> {
    fn require(&mut self, owner: Option<Id>, condition: Dependency<Name>) -> Result<()> {
        if let Some(chosen) = self.standings.impose(owner, condition)? {
            let (name, version) = (self.index.name_of(chosen), self.index.version_of(chosen));
            bail!("{}, but the plan has {name} {version}", obstacle::demand(owner, condition, self.index));
        }
        if !condition.is_conflict && !self.needs.contains_key(&condition.name) {
            self.needs.insert(condition.name, (owner, condition));
            self.unexamined.push_back(condition.name);
        }
        Ok(())
    }

    fn choose(&mut self, id: Id) -> Result<()> {
        self.standings.choose(id)?;
        for &dependency in self.index.depends(id) {
            self.require(Some(id), dependency)?;
        }
        for (name, _) in self.index.provides(id) {
            let waiting = self.companions.len();
            self.companions.extend(self.index.companions(name));
            self.standings.count_steps(self.companions.len() - waiting)?;
        }
        Ok(())
    }

    /// Needs with one provider go first, since what they bring may settle a need that has several.
    fn meet_needs(&mut self) -> Result<()> {
        loop {
            let narrowed = self.standings.take_narrowed();
            self.unexamined.extend(narrowed.into_iter().filter(|name| self.needs.contains_key(name)));
            if let Some(name) = self.unexamined.pop_front() {
                match self.choices(name)?[..] {
                    [] => {}
                    [only] if self.is_eligible(only) => self.choose(only.id)?,
                    _ => self.put_off.push_back(name),
                }
            } else if let Some(name) = self.put_off.pop_front() {
                let eligible = self.choices(name)?.into_iter().filter(|&provider| self.is_eligible(provider));
                if let Some(best) = self.best(eligible) {
                    self.choose(best)?;
                }
            } else if let Some(companion) = self.companions.pop_front() {
                self.add_companion(companion)?;
            } else {
                return Ok(());
            }
        }
    }

    /// The providers that could still meet a need. There are none once it is met.
    fn choices(&mut self, name: Name) -> Result<Vec<Provider>> {
        if self.standings.holder(name).is_some() {
            return Ok(Vec::new());
        }
        for provider in self.standings.remaining(name)? {
            self.vet(provider.id)?;
        }
        Ok(self.standings.remaining(name)?)
    }

    /// Rules a package out if one of its own conditions is at odds with what is chosen.
    fn vet(&mut self, id: Id) -> Result<()> {
        let conditions = self.index.depends(id);
        self.standings.count_steps(conditions.len())?;
        let rival = conditions.iter().filter(|it| it.is_conflict).find_map(|&conflict| {
            self.standings.holder(conflict.name).filter(|&holder| !self.index.suits(holder, conflict))
        });
        if let Some(rival) = rival {
            self.standings.rule_out(id, Reason::Rival(rival.id))?;
        }
        Ok(())
    }

    /// apk picks the provider of a name without a version only if that has a priority, or is wanted anyway.
    fn is_eligible(&self, provider: Provider) -> bool {
        let entry = self.index.entry(provider.id);
        let is_wanted = self.needs.contains_key(&entry.name) || self.installed.contains(&provider.id);
        provider.version.is_some() || entry.priority > 0 || is_wanted
    }

    /// What is installed wins, then the later version of the name, of the package, the higher priority, and the first.
    fn best(&self, providers: impl Iterator<Item = Provider>) -> Option<Id> {
        let index = self.index;
        let later = |one: Option<Name>, other: Option<Name>| match one.zip(other) {
            Some((one, other)) => version::compare(index.names.text(one), index.names.text(other)),
            None => Ordering::Equal,
        };
        let order = |one: Provider, other: Provider| {
            let (own, others) = (index.entry(one.id), index.entry(other.id));
            let is_same_package = own.name == others.name;
            (self.installed.contains(&one.id).cmp(&self.installed.contains(&other.id)))
                .then(later(one.version, other.version))
                .then(later(Some(own.version).filter(|_| is_same_package), Some(others.version)))
                .then(own.priority.cmp(&others.priority))
        };
        providers.reduce(|best, next| if order(next, best).is_gt() { next } else { best }).map(|best| best.id)
    }

    fn is_triggered(&self, id: Id) -> bool {
        let holds = |&condition: &Dependency<Name>| {
            self.standings.holder(condition.name).is_some_and(|holder| self.index.suits(holder, condition))
        };
        let conditions = self.index.install_if(id);
        !conditions.is_empty() && conditions.iter().all(holds)
    }

    /// Adds the best version of a package whose `install_if` holds.
    fn add_companion(&mut self, id: Id) -> Result<()> {
        self.standings.count_steps(self.index.install_if(id).len())?;
        if self.standings.is_open(id) && self.is_triggered(id) {
            let versions = self.choices(self.index.entry(id).name)?;
            if let Some(best) = self.best(versions.into_iter().filter(|provider| self.is_triggered(provider.id))) {
                self.choose(best)?;
            }
        }
        Ok(())
    }

    /// Keeps a package of the base, or upgrades it if it no longer fits. One that the plan leaves no room for is lost.
    fn keep(&mut self, id: Id) -> Result<()> {
        let name = self.index.entry(id).name;
        let versions = self.choices(name)?.into_iter().filter(|it| self.index.entry(it.id).name == name);
        if let Some(best) = self.best(versions) {
            self.choose(best)?;
        }
        self.meet_needs()
    }

    fn check_all_met(&self) -> Result<()> {
        let unmet = self.needs.iter().filter(|&(&name, _)| self.standings.holder(name).is_none());
        let Some((_, &(owner, condition))) = unmet.min_by_key(|&(&name, _)| name) else { return Ok(()) };
        bail!(obstacle::explain(owner, condition, &self.standings))
    }
}
