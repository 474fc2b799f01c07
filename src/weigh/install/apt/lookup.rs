//! From a name as the user typed it to a package.

use anyhow::{Context, Result, bail};

use super::index::Id;
use super::selection::Selection;
use crate::Watch;
use crate::weigh::install::{describe, similar};

/// apt takes a name, `name:architecture`, `name=version`, or a virtual name that one package provides.
pub(super) fn find(typed: &str, selection: &Selection, watch: &dyn Watch) -> Result<Id> {
    let index = selection.index;
    let (bare, version) = typed.split_once('=').map_or((typed, None), |(bare, version)| (bare, Some(version)));
    let bare = index.without_architecture(bare);
    let unknown = || similar::unknown(bare, index.all_preferred().map(|id| index.name_of(id)), watch);
    let name = index.names.find(bare).ok_or_else(unknown)?;
    match (selection.slot(name).candidate, version) {
        (Some(candidate), None) => return Ok(candidate),
        (Some(_), Some(version)) => {
            let is_at_hand = |&id: &Id| index.entry(id).rank.is_some() || selection.slot(name).installed == Some(id);
            let all: Vec<_> = index.versions(name).filter(is_at_hand).collect();
            let others = || describe::listed(&Vec::from_iter(all.iter().map(|&id| index.version_of(id))));
            let found = all.iter().copied().find(|&id| index.version_of(id) == version);
            return found.with_context(|| format!("{bare} has no version {version:.100}, only {}", others()));
        }
        (None, _) => {}
    }
    let fitting = index
        .providers(name)
        .filter(|provider| version.is_none() || provider.version.map(|provided| index.texts.text(provided)) == version);
    let mut providers: Vec<_> = fitting.map(|provider| provider.id).collect();
    providers.retain(|&id| selection.slot_of(id).candidate == Some(id));
    providers.dedup();
    match providers[..] {
        [] => Err(unknown()),
        [only] => Ok(only),
        _ => {
            let names = Vec::from_iter(providers.iter().map(|&id| index.name_of(id)));
            bail!("{bare} is a virtual package; name one of those that provide it: {}", describe::listed(&names))
        }
    }
}
