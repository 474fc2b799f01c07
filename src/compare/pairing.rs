//! Which parcel of a new record stands for which of an old one. Their order says nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::convention::why_planned_differently;
use super::name::{Name, last_part};
use crate::record::{Parcel, ParcelKind};

/// A parcel before and after. One that was added or removed has a single side.
pub(crate) struct ParcelPair<'a> {
    pub old: Option<&'a Parcel>,
    pub new: Option<&'a Parcel>,
    /// Their names do not show them to be the same thing.
    is_guess: bool,
}

/// One way to tell that two parcels are the same thing.
struct Likeness {
    key: fn(&Parcel) -> Option<String>,
    is_guess: bool,
}

/// The surest comes first.
const LIKENESSES: [Likeness; 5] = [
    Likeness { key: name_and_platform, is_guess: false },
    Likeness { key: |parcel| Some(parcel.name.clone()), is_guess: false },
    Likeness { key: image_digest, is_guess: false },
    Likeness { key: name_without_version, is_guess: true },
    Likeness { key: |parcel| Some(Name::of(parcel).source), is_guess: true },
];

/// In the new record's order, followed by the parcels that were removed.
pub(crate) fn pair_parcels<'a>(old: &'a [Parcel], new: &'a [Parcel]) -> Vec<ParcelPair<'a>> {
    let mut unpaired: Vec<Option<&Parcel>> = without_repeats(old).map(Some).collect();
    let added = |parcel| ParcelPair { old: None, new: Some(parcel), is_guess: false };
    let mut pairs: Vec<ParcelPair> = without_repeats(new).map(added).collect();
    for likeness in &LIKENESSES {
        pair_by(likeness, &mut unpaired, &mut pairs);
    }
    // With one parcel in each record, the user has chosen the pair.
    if unpaired.len() == 1 && pairs.len() == 1 {
        pair_by(&Likeness { key: |_| Some(String::new()), is_guess: true }, &mut unpaired, &mut pairs);
    }
    let removed = |parcel| ParcelPair { old: Some(parcel), new: None, is_guess: false };
    pairs.extend(unpaired.into_iter().flatten().map(removed));
    pairs
}

fn without_repeats(parcels: &[Parcel]) -> impl Iterator<Item = &Parcel> {
    let mut seen = BTreeSet::new();
    parcels.iter().filter(move |parcel| seen.insert((&parcel.name, &parcel.platform, &parcel.digest)))
}

/// Pairs the parcels whose key no other unpaired parcel of their record has.
fn pair_by<'a>(likeness: &Likeness, unpaired: &mut [Option<&'a Parcel>], pairs: &mut [ParcelPair<'a>]) {
    let mut holders: BTreeMap<String, (Vec<usize>, Vec<usize>)> = BTreeMap::new();
    for (index, old) in unpaired.iter().enumerate() {
        if let Some(key) = old.and_then(likeness.key) {
            holders.entry(key).or_default().0.push(index);
        }
    }
    for (index, pair) in pairs.iter().enumerate().filter(|(_, pair)| pair.old.is_none()) {
        if let Some(key) = pair.new.and_then(likeness.key) {
            holders.entry(key).or_default().1.push(index);
        }
    }
    for (olds, news) in holders.into_values() {
        if let ([old], [new]) = (&olds[..], &news[..]) {
            pairs[*new].old = unpaired[*old].take();
            pairs[*new].is_guess = likeness.is_guess;
        }
    }
}

impl ParcelPair<'_> {
    /// Why the difference between the two is not growth.
    pub fn why_unlike(&self) -> Option<&'static str> {
        let (old, new) = self.old.zip(self.new)?;
        if old.kind != new.kind {
            return Some("they are different kinds of parcel");
        }
        if old.platform.is_some() && new.platform.is_some() && old.platform != new.platform {
            return Some("they are for different platforms");
        }
        if let Some(reason) = why_planned_differently(&[old, new]) {
            return Some(reason);
        }
        (self.is_guess && are_different_programs(old, new)).then_some("they ship different programs")
    }
}

/// Goes by what they run where both say so, and otherwise by what their names call it.
fn are_different_programs(old: &Parcel, new: &Parcel) -> bool {
    let (old_name, new_name) = (Name::of(old), Name::of(new));
    if old_name.names_a_program && old_name.source == new_name.source {
        return false;
    }
    // The way to a program often leads through wrappers that other images have too, so only its end tells.
    let (old_way, new_way) = (way_to_program(old), way_to_program(new));
    if let (Some(old_program), Some(new_program)) = (old_way.last(), new_way.last()) {
        return !new_way.contains(old_program) && !old_way.contains(new_program);
    }
    old_name.names_a_program && new_name.names_a_program && old_name.subjects().is_disjoint(&new_name.subjects())
}

fn name_and_platform(parcel: &Parcel) -> Option<String> {
    Some(format!("{} {}", parcel.name, parcel.platform.as_ref()?))
}

/// An install's digest is its catalogue's, which all its neighbours share.
fn image_digest(parcel: &Parcel) -> Option<String> {
    parcel.digest.clone().filter(|_| parcel.kind == ParcelKind::Image)
}

/// The same for `app:1.2-alpine` and `app:1.3-alpine`, or for `app-1.2.tar` and `app-1.3.tar`.
fn name_without_version(parcel: &Parcel) -> Option<String> {
    let without_numbers = |text: &str| text.replace(|c: char| c.is_ascii_digit() || c == '.', "");
    let name = Name::of(parcel);
    let source = if name.names_a_program { name.source } else { without_numbers(&name.source) };
    Some(format!("{source} {}", without_numbers(name.tag)))
}

/// The names of what its entrypoint runs, in order.
fn way_to_program(parcel: &Parcel) -> Vec<&str> {
    let roots = parcel.needed.iter().flat_map(|needed| &needed.roots);
    roots.map(|path| last_part(path)).collect()
}
