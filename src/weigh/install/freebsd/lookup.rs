//! From a name as the user typed it to packages, or to the names that were probably meant.

use anyhow::{Result, bail};

use super::catalogue::{Catalogue, CatalogueEntry};
use super::watched;
use crate::Watch;

const SUGGESTIONS: usize = 3;
/// No longer name is a slip of the hand, and comparing one takes time.
const LONGEST_COMPARED: usize = 100;

/// pkg takes a name, `name-version`, an origin, which names all its flavors, or `origin@flavor`.
pub(super) fn find<'a>(catalogue: &'a Catalogue, typed: &str, watch: &dyn Watch) -> Result<Vec<&'a CatalogueEntry>> {
    watched::check(watch)?;
    if let Some(entry) = catalogue.named(typed).or_else(|| with_version(catalogue, typed)) {
        return Ok(vec![entry]);
    }
    let found = of_origin(catalogue, typed);
    if !found.is_empty() {
        return Ok(found);
    }
    let similar = similar(catalogue, typed, watch)?;
    if similar.is_empty() {
        bail!("no package is named {typed:.100}");
    }
    bail!("no package is named {typed:.100}; did you mean {}?", similar.join(" or "))
}

fn with_version<'a>(catalogue: &'a Catalogue, typed: &str) -> Option<&'a CatalogueEntry> {
    let (name, version) = typed.rsplit_once('-')?;
    catalogue.named(name).filter(|entry| *entry.version == *version)
}

fn of_origin<'a>(catalogue: &'a Catalogue, typed: &str) -> Vec<&'a CatalogueEntry> {
    let (origin, flavor) = match typed.split_once('@') {
        Some((origin, flavor)) => (origin, Some(flavor)),
        None => (typed, None),
    };
    let all_flavors = catalogue.entries.iter().filter(|entry| entry.origin.as_deref() == Some(origin));
    all_flavors.filter(|entry| flavor.is_none() || entry.flavor.as_deref() == flavor).collect()
}

/// The names that are nearest to what was typed, if any is near.
fn similar<'a>(catalogue: &'a Catalogue, typed: &str, watch: &dyn Watch) -> Result<Vec<&'a str>> {
    // It may be an origin, or a name with an image's tag.
    let without_category = typed.rsplit('/').next().unwrap_or_default();
    let typed = without_category.split([':', '@']).next().unwrap_or_default().to_lowercase();
    let mut ranked = Vec::new();
    for entry in catalogue.entries.iter().filter(|entry| entry.name.len() <= LONGEST_COMPARED) {
        watched::check(watch)?;
        if let Some(distance) = distance(&typed, &entry.name.to_lowercase()) {
            ranked.push((distance, &*entry.name));
        }
    }
    ranked.sort_unstable();
    let Some(&(nearest, _)) = ranked.first() else { return Ok(Vec::new()) };
    ranked.retain(|&(distance, _)| distance == nearest);
    Ok(ranked.into_iter().map(|(_, name)| name).take(SUGGESTIONS).collect())
}

/// How far `name` is from what was typed, if it is near at all.
fn distance(typed: &str, name: &str) -> Option<usize> {
    if typed == name {
        return Some(0);
    }
    if typed.len() > LONGEST_COMPARED || typed.is_empty() {
        return None;
    }
    let bare_name = without_numbers(name);
    // `python3` for `python311`, or a version that the repository has moved on from.
    if bare_name == without_numbers(typed).trim_end_matches('-') {
        return Some(1);
    }
    // `postgresql` for `postgresql17-server`.
    if bare_name.split('-').any(|word| word == typed) {
        return Some(3);
    }
    let most_edits = (typed.len() / 3).clamp(1, 3);
    if typed.len().abs_diff(name.len()) > most_edits {
        return None;
    }
    let edits = strsim::osa_distance(typed, name);
    (edits <= most_edits).then_some(2 * edits)
}

fn without_numbers(name: &str) -> String {
    name.replace(|character: char| character.is_ascii_digit() || character == '.', "")
}
