//! From a name as the user typed it to packages.

use anyhow::Result;

use super::catalogue::CatalogueEntry;
use super::offer::Offer;
use crate::Watch;
use crate::weigh::install::similar;
use crate::weigh::io::interruptible;

/// pkg takes a name, `name-version`, an origin, which names all its flavors, or `origin@flavor`.
pub(super) fn find<'a>(offer: &Offer<'a>, typed: &str, watch: &dyn Watch) -> Result<Vec<&'a CatalogueEntry>> {
    interruptible::check(watch)?;
    if let Some(entry) = offer.named(typed).or_else(|| with_version(offer, typed)) {
        return Ok(vec![entry]);
    }
    let found = of_origin(offer, typed);
    if found.is_empty() {
        return Err(similar::unknown(typed, offer.all().map(CatalogueEntry::name), watch));
    }
    Ok(found)
}

fn with_version<'a>(offer: &Offer<'a>, typed: &str) -> Option<&'a CatalogueEntry> {
    let (name, version) = typed.rsplit_once('-')?;
    let mut namesakes = offer.named(name).into_iter().chain(offer.0.iter().filter_map(|(one, _)| one.named(name)));
    namesakes.find(|entry| entry.version() == version)
}

fn of_origin<'a>(offer: &Offer<'a>, typed: &str) -> Vec<&'a CatalogueEntry> {
    let (origin, flavor) = match typed.split_once('@') {
        Some((origin, flavor)) => (origin, Some(flavor)),
        None => (typed, None),
    };
    let all_flavors = offer.all().filter(|entry| entry.origin() == Some(origin) && offer.prefers(entry));
    all_flavors.filter(|entry| flavor.is_none() || entry.flavor() == flavor).collect()
}
