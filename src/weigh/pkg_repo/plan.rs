//! What `pkg install` would choose on a fresh system.

use std::collections::VecDeque;

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};

use super::abi::Abi;
use super::base_libraries::BaseLibraries;
use super::catalogue::{Catalogue, CatalogueEntry, Name};
use super::{limits, lookup, watched};
use crate::Watch;
use crate::weigh::limits::Allowance;

/// No more of pkg's free choices than this are spelt out.
const CHOICES_TOLD: usize = 10;

pub(super) struct Plan<'a> {
    /// The packages that the user named.
    #[cfg_attr(not(target_os = "freebsd"), expect(dead_code, reason = "only a live install reads it"))]
    pub named: Vec<&'a CatalogueEntry>,
    /// Those and all that they bring, by name.
    pub packages: Vec<&'a CatalogueEntry>,
    /// Where pkg itself might decide otherwise.
    pub caveats: Vec<String>,
}

/// Something that any one of several packages may supply.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Need<'a> {
    Feature(&'a str),
    Library(&'a str),
}

pub(super) fn resolve<'a>(
    catalogue: &'a Catalogue,
    names: &[String],
    system: &Abi,
    watch: &'a dyn Watch,
) -> Result<Plan<'a>> {
    let mut solver = Solver::new(catalogue, BaseLibraries::nearest(system.release), watch);
    let mut named = Vec::new();
    for name in names {
        named.extend(lookup::find(catalogue, name, watch)?);
    }
    named.sort_by_key(|entry| &entry.name);
    named.dedup_by_key(|entry| &entry.name);
    for entry in &named {
        solver.choose(entry)?;
    }
    solver.meet_needs()?;

    let Solver { chosen, base, mut choices, library_brought_package, .. } = solver;
    let mut packages: Vec<_> = chosen.into_values().collect();
    packages.sort_by_key(|entry| &entry.name);
    if choices.len() > CHOICES_TOLD {
        let untold = choices.drain(CHOICES_TOLD..).count();
        choices.push(format!("pkg has {untold} more such choices"));
    }
    let mut caveats = choices;
    if library_brought_package && (system.release != Some(base.release) || system.os.as_deref() != Some("FreeBSD")) {
        caveats.push(format!("the base system of {system} is taken to have the libraries of FreeBSD {}", base.release));
    }
    if packages.iter().any(|entry| entry.is_base()) {
        caveats.push("packages of the base system are counted as for an empty root directory".into());
    }
    Ok(Plan { named, packages, caveats })
}

struct Solver<'a> {
    catalogue: &'a Catalogue,
    base: BaseLibraries,
    watch: &'a dyn Watch,
    chosen: HashMap<&'a str, &'a CatalogueEntry>,
    /// Each need is looked at once for each ABI that has it.
    seen: HashSet<(Need<'a>, &'a Abi)>,
    unmet: VecDeque<(Need<'a>, &'a Abi)>,
    steps: Allowance,
    choices: Vec<String>,
    library_brought_package: bool,
}

impl<'a> Solver<'a> {
    fn new(catalogue: &'a Catalogue, base: BaseLibraries, watch: &'a dyn Watch) -> Self {
        Self {
            catalogue,
            base,
            watch,
            chosen: HashMap::default(),
            seen: HashSet::default(),
            unmet: VecDeque::new(),
            steps: Allowance::new(limits::PROVIDER_STEPS),
            choices: Vec::new(),
            library_brought_package: false,
        }
    }

    /// Adds a package with all that it depends on by name, and notes their other needs.
    fn choose(&mut self, first: &'a CatalogueEntry) -> Result<()> {
        let mut pending = vec![first];
        while let Some(entry) = pending.pop() {
            watched::check(self.watch)?;
            if self.chosen.insert(&entry.name, entry).is_some() {
                continue;
            }
            for name in &entry.dependencies {
                let missing = || format!("{} depends on {name}, which is not in the repository", entry.name);
                pending.push(self.catalogue.named(name).with_context(missing)?);
            }
            for need in needs(&entry.requires, &entry.libraries_required) {
                let in_base = matches!(need, Need::Library(soname) if self.base.supply(soname)) && !entry.is_base();
                if !in_base && self.seen.insert((need, &entry.abi)) {
                    self.unmet.push_back((need, &entry.abi));
                }
            }
        }
        Ok(())
    }

    /// Needs with one provider go first, since what they bring may settle a need that has several.
    fn meet_needs(&mut self) -> Result<()> {
        let mut put_off = VecDeque::new();
        loop {
            let must_decide = self.unmet.is_empty();
            let Some((need, abi)) = self.unmet.pop_front().or_else(|| put_off.pop_front()) else { return Ok(()) };
            watched::check(self.watch)?;
            let providers = match need {
                Need::Feature(feature) => self.catalogue.providing_feature(feature),
                Need::Library(soname) => self.catalogue.providing_library(soname),
            };
            self.steps.draw(providers.len() as u64)?;
            let is_library = matches!(need, Need::Library(_));
            let fit: Vec<_> = providers.iter().copied().filter(|entry| !is_library || entry.abi.serves(abi)).collect();
            if fit.iter().any(|entry| self.chosen.contains_key(&*entry.name)) {
                continue;
            }
            let Some((first, others)) = fit.split_first() else { continue };
            if let Some(second) = others.first() {
                if !must_decide {
                    put_off.push_back((need, abi));
                    continue;
                }
                let (Need::Feature(what) | Need::Library(what)) = need;
                let (count, first, second) = (fit.len(), &first.name, &second.name);
                self.choices.push(format!(
                    "{count} packages provide {what:.100}; {first:.100} is counted, but pkg may pick another, such as {second:.100}"
                ));
            }
            self.library_brought_package |= is_library;
            self.choose(first)?;
        }
    }
}

fn needs<'a>(features: &'a [Name], libraries: &'a [Name]) -> impl Iterator<Item = Need<'a>> {
    features.iter().map(|name| Need::Feature(name)).chain(libraries.iter().map(|name| Need::Library(name)))
}
