//! The change by package. Caches and the files in no package are parts too, so every byte has one place.

use std::collections::{BTreeMap, BTreeSet};

use super::account::{Account, Part, Share, growth};
use crate::record::{Advice, Bytes, Ecosystem, LanguagePackage, Package, Parcel};

/// With its name in the spelling that all records share.
type Owner = (Part, Option<Ecosystem>, String);
type Holdings<'a> = BTreeMap<Owner, Holding<'a>>;

/// What one record tells of an owner.
struct Holding<'a> {
    name: &'a str,
    /// The size of those of its copies that have one.
    bytes: Bytes,
    /// The versions of the others.
    without_size: BTreeSet<Option<&'a str>>,
}

/// The lists that both records have. What only one lists would seem to have come or gone.
#[derive(Clone, Copy)]
struct Lists {
    system: bool,
    languages: bool,
    advice: bool,
}

/// Adds to `gaps` what an account leaves out.
pub(super) fn account(old: &Parcel, new: &Parcel, gaps: &mut Vec<&'static str>) -> Result<Account, &'static str> {
    let installed = old.installed_bytes.zip(new.installed_bytes);
    let (before, after) = installed.ok_or("no account by package: a record has no installed size")?;
    let lists = Lists::of(old, new);
    if !lists.system && !lists.languages {
        return Err("no account by package: a record has no whole list of packages");
    }
    if !lists.system {
        gaps.push("no system packages in its account by package: a record has no whole list of them");
    }
    let (old_holdings, new_holdings) = (holdings(old, lists), holdings(new, lists));
    let unread: BTreeSet<Owner> = unread_in(old, new).chain(unread_in(new, old)).collect();

    let mut items = Vec::new();
    let mut is_complete = true;
    let gone = old_holdings.iter().filter(|(owner, _)| !new_holdings.contains_key(*owner));
    for (owner, Holding { name, .. }) in new_holdings.iter().chain(gone) {
        let &(part, ecosystem, _) = owner;
        match change(old_holdings.get(owner), new_holdings.get(owner)).filter(|_| !unread.contains(owner)) {
            Some(growth) => items.push(Share { ecosystem, ..Share::new(name, part, growth) }),
            None => is_complete = false,
        }
    }
    let net = growth(before, after);
    let rest = net - items.iter().map(|share| share.growth_bytes).sum::<i128>();
    let moved = rest.abs() + items.iter().map(Share::weight).sum::<i128>();
    if !new.kind.is_install() {
        items.push(Share::new(&lists.name_of_rest(is_complete), Part::Unowned, rest));
    }
    items.retain(|share| share.growth_bytes != 0);
    Ok(Account::new(net, moved, items))
}

impl Lists {
    fn of(old: &Parcel, new: &Parcel) -> Self {
        Self {
            system: system(old).is_some() && system(new).is_some(),
            languages: languages(old).is_some() && languages(new).is_some(),
            advice: old.advice.is_some() && new.advice.is_some(),
        }
    }

    fn name_of_rest(self, is_complete: bool) -> String {
        let package = match (self.system, self.languages) {
            (true, true) => "package",
            (true, false) => "system package",
            (false, _) => "language package",
        };
        let others = if is_complete { "" } else { " or in one of unknown size" };
        format!("files in no {package}{others}")
    }
}

fn system(parcel: &Parcel) -> Option<&[Package]> {
    parcel.packages.as_ref()?.whole_list()
}

fn languages(parcel: &Parcel) -> Option<&[LanguagePackage]> {
    parcel.language_packages.as_ref()?.whole_list()
}

fn owner_of(package: &LanguagePackage) -> Owner {
    (Part::Package, Some(package.ecosystem), package.ecosystem.normalise(&package.name))
}

/// The packages of `other` whose files are in `parcel` too, but could not be read there.
fn unread_in<'a>(parcel: &'a Parcel, other: &'a Parcel) -> impl Iterator<Item = Owner> + 'a {
    let unread: BTreeSet<&String> = parcel.language_packages.iter().flat_map(|packages| &packages.unread).collect();
    languages(other).into_iter().flatten().filter(move |package| unread.contains(&package.path)).map(owner_of)
}

/// `None` if a copy of unknown size came, went or changed. One that stays at its version is taken to be the same.
fn change(old: Option<&Holding>, new: Option<&Holding>) -> Option<i128> {
    let nothing = Holding::empty("");
    let (old, new) = (old.unwrap_or(&nothing), new.unwrap_or(&nothing));
    (old.without_size == new.without_size).then(|| growth(old.bytes, new.bytes))
}

impl<'a> Holding<'a> {
    fn empty(name: &'a str) -> Self {
        Self { name, bytes: Bytes(0), without_size: BTreeSet::new() }
    }
}

fn holdings<'a>(parcel: &'a Parcel, lists: Lists) -> Holdings<'a> {
    let mut holdings = Holdings::new();
    let mut add = |owner, name: &'a str, version: Option<&'a str>, bytes: Option<Bytes>| {
        let holding = holdings.entry(owner).or_insert_with(|| Holding::empty(name));
        match bytes {
            Some(bytes) => holding.bytes += bytes,
            None => drop(holding.without_size.insert(version)),
        }
    };
    for Package { name, version, installed_bytes, .. } in system(parcel).filter(|_| lists.system).into_iter().flatten()
    {
        add((Part::Package, None, name.clone()), name, Some(version), *installed_bytes);
    }
    let clutter: Vec<&Advice> = parcel.advice.iter().flatten().filter(|it| it.kind.is_outside_packages()).collect();
    for Advice { name, bytes, .. } in clutter.iter().copied().filter(|_| lists.advice) {
        add((Part::Clutter, None, name.clone()), name, None, Some(*bytes));
    }
    let has_row =
        |holder: &String| if clutter.iter().any(|it| it.name == *holder) { lists.advice } else { lists.system };
    for package in languages(parcel).filter(|_| lists.languages).into_iter().flatten() {
        let is_built_in = package.installed_bytes.is_none() && package.ecosystem.builds_packages_in();
        if !is_built_in && !package.counted_in.as_ref().is_some_and(has_row) {
            add(owner_of(package), &package.name, package.version.as_deref(), package.installed_bytes);
        }
    }
    holdings
}
