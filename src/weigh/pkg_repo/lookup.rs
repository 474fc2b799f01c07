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
    let versioned = || {
        let (name, version) = typed.rsplit_once('-')?;
        catalogue.named(name).filter(|entry| *entry.version == *version)
    };
    if let Some(entry) = catalogue.named(typed).or_else(versioned) {
        return Ok(vec![entry]);
    }
    let (origin, flavor) = typed.split_once('@').map_or((typed, None), |(origin, flavor)| (origin, Some(flavor)));
    let is_meant = |entry: &&CatalogueEntry| {
        entry.origin.as_deref() == Some(origin) && (flavor.is_none() || entry.flavor.as_deref() == flavor)
    };
    let found: Vec<_> = catalogue.entries.iter().filter(is_meant).collect();
    if found.is_empty() {
        let similar = similar(catalogue, typed, watch)?;
        let hint = if similar.is_empty() { String::new() } else { format!("; did you mean {}?", similar.join(" or ")) };
        bail!("no package is named {typed:.100}{hint}");
    }
    Ok(found)
}

fn similar<'a>(catalogue: &'a Catalogue, typed: &str, watch: &dyn Watch) -> Result<Vec<&'a str>> {
    let typed = typed.to_lowercase();
    // An origin, or a name with an image's tag.
    let typed = typed.rsplit('/').next().and_then(|name| name.split([':', '@']).next()).unwrap_or_default();
    let short = catalogue.entries.iter().map(|entry| &*entry.name).filter(|name| name.len() <= LONGEST_COMPARED);
    let mut ranked = Vec::new();
    for name in short {
        watched::check(watch)?;
        if let Some(distance) = distance(typed, &name.to_lowercase()) {
            ranked.push((distance, name));
        }
    }
    ranked.sort_unstable();
    let nearest = ranked.first().map(|&(distance, _)| distance);
    let equals = ranked.into_iter().take_while(|&(distance, _)| Some(distance) == nearest);
    Ok(equals.map(|(_, name)| name).take(SUGGESTIONS).collect())
}

/// How far `name` is from what was typed, if it is near at all.
fn distance(typed: &str, name: &str) -> Option<usize> {
    let unnumbered = |text: &str| text.replace(|it: char| it.is_ascii_digit() || it == '.', "");
    let slips = (typed.len() / 3).clamp(1, 3);
    if typed == name {
        Some(0)
    } else if typed.len() > LONGEST_COMPARED || typed.is_empty() {
        None
    } else if unnumbered(name) == unnumbered(typed).trim_end_matches('-') {
        // `python3` for `python311`, or a version that the repository has moved on from.
        Some(1)
    } else if unnumbered(name).split('-').any(|word| word == typed) {
        // `postgresql` for `postgresql17-server`.
        Some(3)
    } else if typed.len().abs_diff(name.len()) <= slips {
        Some(strsim::osa_distance(typed, name)).filter(|&edits| edits <= slips).map(|edits| 2 * edits)
    } else {
        None
    }
}
