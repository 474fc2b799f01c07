//! What `pkg install` would choose.

use std::collections::VecDeque;

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};

use super::abi::Abi;
use super::base_libraries::BaseLibraries;
use super::catalogue::CatalogueEntry;
use super::offer::Offer;
use super::{limits, lookup, version};
use crate::Watch;
use crate::record::Package;
use crate::weigh::install::base::PKGBASE;
use crate::weigh::io::interruptible;
use crate::weigh::io::limits::Allowance;

/// No more of pkg's free choices than this are spelt out.
const CHOICES_TOLD: usize = 10;

pub(super) struct Plan<'a> {
    /// The packages that the user named, by name.
    pub named: Vec<&'a CatalogueEntry>,
    /// Those and all that they bring, by name.
    pub packages: Vec<&'a CatalogueEntry>,
    /// The base's packages that are upgraded.
    pub displaced: Vec<Package>,
    /// Where pkg itself might decide otherwise.
    pub caveats: Vec<String>,
}

impl Plan<'_> {
    pub fn is_named(&self, entry: &CatalogueEntry) -> bool {
        self.named.binary_search_by_key(&entry.name(), |named| named.name()).is_ok()
    }
}

/// Something that any one of several packages may supply.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Need<'a> {
    Feature(&'a str),
    Library(&'a str),
}

/// `installed` has the name and version of each package of the base.
pub(super) fn resolve<'a>(
    offer: &'a Offer<'a>,
    names: &[String],
    installed: &'a [(String, String)],
    system: &Abi,
    watch: &'a dyn Watch,
) -> Result<Plan<'a>> {
    let mut solver = Solver::new(offer, BaseLibraries::nearest(system.release), watch);
    solver.installed.extend(installed.iter().map(|(name, version)| (name.as_str(), version.as_str())));
    solver.base_is_packaged = solver.installed.keys().any(|name| name.starts_with(PKGBASE));
    let mut named = Vec::new();
    for name in names {
        named.extend(lookup::find(offer, name, watch)?);
    }
    named.sort_by_key(|entry| entry.name());
    named.dedup_by_key(|entry| entry.name());
    for entry in &named {
        solver.choose(entry)?;
    }
    solver.meet_needs()?;

    let mut packages: Vec<_> = solver.chosen.values().copied().collect();
    packages.sort_by_key(|entry| entry.name());
    let displaced = packages.iter().filter_map(|entry| solver.displaced_by(entry)).collect();
    Ok(Plan { named, packages, displaced, caveats: solver.into_caveats(system) })
}

struct Solver<'a> {
    offer: &'a Offer<'a>,
    /// The version of each package of the base.
    installed: HashMap<&'a str, &'a str>,
    base: BaseLibraries,
    /// The base is a choice of FreeBSD's own packages, so it may lack some of those libraries.
    base_is_packaged: bool,
    watch: &'a dyn Watch,
    chosen: HashMap<&'a str, &'a CatalogueEntry>,
    /// Each need is looked at once for each ABI that has it.
    seen: HashSet<(Need<'a>, &'a Abi)>,
    unmet: VecDeque<(Need<'a>, &'a Abi)>,
    steps: Allowance,
    /// Each time that pkg could pick another provider, in words.
    choices: Vec<String>,
    library_brought_package: bool,
}

impl<'a> Solver<'a> {
    fn new(offer: &'a Offer<'a>, base: BaseLibraries, watch: &'a dyn Watch) -> Self {
        Self {
            offer,
            installed: HashMap::default(),
            base,
            base_is_packaged: false,
            watch,
            chosen: HashMap::default(),
            seen: HashSet::default(),
            unmet: VecDeque::new(),
            steps: Allowance::new(limits::PROVIDER_STEPS),
            choices: Vec::new(),
            library_brought_package: false,
        }
    }

    fn is_current(&self, entry: &CatalogueEntry) -> bool {
        self.installed.get(entry.name()).is_some_and(|installed| version::compare(installed, entry.version()).is_ge())
    }

    fn is_of_the_base_system(&self, need: Need) -> bool {
        matches!(need, Need::Library(soname) if self.base.supply(soname))
    }

    fn displaced_by(&self, entry: &CatalogueEntry) -> Option<Package> {
        let (&name, &version) = self.installed.get_key_value(entry.name())?;
        Some(Package { name: name.into(), version: version.into(), manager: "pkg".into(), ..Package::default() })
    }

    /// Adds a package with all that it depends on by name, and notes their other needs.
    fn choose(&mut self, first: &'a CatalogueEntry) -> Result<()> {
        let mut pending = vec![first];
        while let Some(entry) = pending.pop() {
            interruptible::check(self.watch)?;
            if self.is_current(entry) || self.chosen.contains_key(entry.name()) {
                continue;
            }
            self.chosen.insert(entry.name(), entry);
            for name in entry.dependencies() {
                let offered = self.offer.named(name);
                if offered.is_none() && self.installed.contains_key(name) {
                    continue;
                }
                let missing = || format!("{} depends on {name}, which is not in the repository", entry.name());
                pending.push(offered.with_context(missing)?);
            }
            for need in entry.requires().map(Need::Feature).chain(entry.libraries_required().map(Need::Library)) {
                if self.is_of_the_base_system(need) && !entry.is_base() && !self.base_is_packaged {
                    continue;
                }
                let is_new = self.seen.insert((need, &entry.abi));
                if is_new {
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
            let next = if must_decide { put_off.pop_front() } else { self.unmet.pop_front() };
            let Some((need, abi)) = next else { return Ok(()) };
            interruptible::check(self.watch)?;
            let all = self.providers(need, abi)?;
            let (providers, hidden): (Vec<_>, Vec<_>) = all.into_iter().partition(|entry| self.offer.prefers(entry));
            if let ([], [hidden, ..]) = (&providers[..], &hidden[..]) {
                self.choices.push(describe_hidden(need, hidden));
            }
            let is_there = |name| self.chosen.contains_key(name) || self.installed.contains_key(name);
            let is_met = providers.iter().any(|entry| is_there(entry.name()));
            if is_met || providers.is_empty() {
                continue;
            }
            if providers.len() > 1 {
                if !must_decide {
                    put_off.push_back((need, abi));
                    continue;
                }
                self.choices.push(describe_choice(need, &providers));
            }
            self.library_brought_package |= matches!(need, Need::Library(_));
            self.choose(providers[0])?;
        }
    }

    /// Those that meet `need` for a package built for `abi`, in the catalogue's order.
    fn providers(&self, need: Need, abi: &Abi) -> Result<Vec<&'a CatalogueEntry>> {
        let mut providers = match need {
            Need::Feature(feature) => self.offer.providing_feature(feature),
            Need::Library(soname) => self.offer.providing_library(soname),
        };
        self.steps.draw(providers.len() as u64)?;
        if self.base_is_packaged && self.is_of_the_base_system(need) {
            providers.retain(|entry| entry.is_base());
        }
        if let Need::Library(_) = need {
            providers.retain(|entry| entry.abi.serves(abi));
        }
        Ok(providers)
    }

    fn into_caveats(self, system: &Abi) -> Vec<String> {
        let mut caveats = self.choices;
        if caveats.len() > CHOICES_TOLD {
            let untold = caveats.len() - CHOICES_TOLD;
            caveats.truncate(CHOICES_TOLD);
            caveats.push(format!("pkg has {untold} more such choices"));
        }
        let release = self.base.release;
        let base_is_known = system.os.as_deref() == Some("FreeBSD") && system.release == Some(release);
        if self.library_brought_package && !base_is_known {
            caveats.push(format!("the base system of {system} is taken to have the libraries of FreeBSD {release}"));
        }
        if self.installed.is_empty() && self.chosen.values().any(|entry| entry.is_base()) {
            caveats.push("packages of the base system are counted as for an empty root directory".into());
        }
        caveats
    }
}

fn describe_hidden(need: Need, provider: &CatalogueEntry) -> String {
    let (Need::Feature(what) | Need::Library(what)) = need;
    let package = format!("{:.100}-{:.100}", provider.name(), provider.version());
    format!("only {package} provides {what:.100}, and another repository hides it, so it is not counted")
}

/// There are at least two `providers`.
fn describe_choice(need: Need, providers: &[&CatalogueEntry]) -> String {
    let (Need::Feature(what) | Need::Library(what)) = need;
    let count = providers.len();
    let (first, second) = (providers[0].name(), providers[1].name());
    format!(
        "{count} packages provide {what:.100}; {first:.100} is counted, but pkg may pick another, such as {second:.100}"
    )
}
