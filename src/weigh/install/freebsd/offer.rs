//! What several catalogues offer together.

use std::ptr;

use super::catalogue::{Catalogue, CatalogueEntry};
use super::version;

/// Catalogues with their priorities, in the order in which they were named or configured.
pub(super) struct Offer<'a>(pub Vec<(&'a Catalogue, i64)>);

impl<'a> Offer<'a> {
    /// Of packages with one name pkg takes the highest priority, then the highest version, then the first.
    pub fn named(&self, name: &str) -> Option<&'a CatalogueEntry> {
        let rivals = self.0.iter().filter_map(|&(catalogue, priority)| Some((priority, catalogue.named(name)?)));
        let best = rivals.reduce(|best, next| {
            let order = next.0.cmp(&best.0).then_with(|| version::compare(next.1.version(), best.1.version()));
            if order.is_gt() { next } else { best }
        });
        best.map(|(_, entry)| entry)
    }

    /// Whether no other catalogue has a package that hides this one.
    pub fn prefers(&self, entry: &CatalogueEntry) -> bool {
        self.named(entry.name()).is_some_and(|best| ptr::eq(best, entry))
    }

    /// Hidden packages too.
    pub fn all(&self) -> impl Iterator<Item = &'a CatalogueEntry> {
        self.0.iter().flat_map(|(catalogue, _)| &catalogue.entries)
    }

    /// Hidden packages too.
    pub fn providing_feature(&self, feature: &str) -> Vec<&'a CatalogueEntry> {
        self.0.iter().flat_map(|(catalogue, _)| catalogue.providing_feature(feature)).collect()
    }

    /// Hidden packages too.
    pub fn providing_library(&self, soname: &str) -> Vec<&'a CatalogueEntry> {
        self.0.iter().flat_map(|(catalogue, _)| catalogue.providing_library(soname)).collect()
    }
}
