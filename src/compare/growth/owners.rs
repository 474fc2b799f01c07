//! The change by package. Caches and the files in no package are parts too, so every byte has one place.

use std::collections::BTreeMap;

use super::account::{Account, Part, Share, growth};
use crate::record::{Bytes, Ecosystem, LanguagePackage, Parcel};

type Owner<'a> = (Part, Option<Ecosystem>, &'a str);
/// `None` for an owner whose size is not known.
type Sizes<'a> = BTreeMap<Owner<'a>, Option<Bytes>>;

pub(super) fn account(old: &Parcel, new: &Parcel) -> Result<Account, &'static str> {
    let installed = old.installed_bytes.zip(new.installed_bytes);
    let (before, after) = installed.ok_or("no account by package: a record has no installed size")?;
    // What only one record lists would seem to have come or gone.
    let has_languages = languages(old).is_some() && languages(new).is_some();
    let has_advice = old.advice.is_some() && new.advice.is_some();
    let sizes = |parcel| sizes(parcel, has_languages, has_advice);
    let (old_sizes, new_sizes) =
        sizes(old).zip(sizes(new)).ok_or("no account by package: a record has no whole list of packages")?;

    let mut items = Vec::new();
    let mut is_complete = true;
    for owner in old_sizes.keys().chain(new_sizes.keys().filter(|owner| !old_sizes.contains_key(*owner))) {
        let size_in = |sizes: &Sizes| sizes.get(owner).copied().unwrap_or(Some(Bytes(0)));
        let &(part, ecosystem, name) = owner;
        match size_in(&old_sizes).zip(size_in(&new_sizes)) {
            Some((old, new)) => items.push(Share { ecosystem, ..Share::new(name, part, growth(old, new)) }),
            None => is_complete = false,
        }
    }
    let net = growth(before, after);
    let rest = net - items.iter().map(|share| share.growth_bytes).sum::<i128>();
    let moved = rest.abs() + items.iter().map(Share::weight).sum::<i128>();
    if is_complete && !new.kind.is_install() {
        let name = if has_languages { "files in no package" } else { "files in no system package" };
        items.push(Share::new(name, Part::Unowned, rest));
    }
    items.retain(|share| share.growth_bytes != 0);
    Ok(Account::new(net, moved, items))
}

fn languages(parcel: &Parcel) -> Option<&[LanguagePackage]> {
    parcel.language_packages.as_ref()?.whole_list()
}

fn sizes(parcel: &Parcel, with_languages: bool, with_advice: bool) -> Option<Sizes<'_>> {
    let mut sizes = Sizes::new();
    let mut add = |owner, bytes: Option<Bytes>| {
        let total = sizes.entry(owner).or_insert(Some(Bytes(0)));
        *total = total.zip(bytes).map(|(total, bytes)| total + bytes);
    };
    for package in parcel.packages.as_ref()?.whole_list()? {
        add((Part::Package, None, package.name.as_str()), package.installed_bytes);
    }
    // One without a size has its bytes in another's file, or among the files in no package.
    for package in languages(parcel).filter(|_| with_languages).into_iter().flatten() {
        if package.counted_in.is_none() && package.installed_bytes.is_some() {
            add((Part::Package, Some(package.ecosystem), &package.name), package.installed_bytes);
        }
    }
    for advice in parcel.advice.iter().flatten().filter(|advice| with_advice && advice.kind.is_outside_packages()) {
        add((Part::Clutter, None, &advice.name), Some(advice.bytes));
    }
    Some(sizes)
}
