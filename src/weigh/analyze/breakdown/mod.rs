//! Where a tree's bytes are, and which of them it could do without.

mod advice;
mod build_tools;
mod claims;
mod clutter;
mod duplicates;
mod hidden;
pub(in crate::weigh) mod languages;
mod sizes;

use foldhash::HashSet;

use super::ownership::Owners;
use super::packages::Installed;
use crate::record::{Field, Gap, Parcel};
use crate::weigh::fs::declared::Declared;
use crate::weigh::fs::tree::{FileId, NodeId, Tree};
use claims::Claims;

const OS_RELEASES: [&[u8]; 2] = [b"/etc/os-release", b"/usr/lib/os-release"];

/// Fills in what follows from the names, sizes and fingerprints of `files`, which are all the tree's.
pub(super) fn by_files(
    tree: &Tree,
    files: &[(NodeId, FileId)],
    unclaimed: Option<&[(NodeId, FileId)]>,
    parcel: &mut Parcel,
) {
    let has_layers = !parcel.layers.is_empty();
    parcel.sizes = Some(sizes::upper_part(tree, files, unclaimed));
    parcel.hidden = has_layers.then(|| hidden::find(tree, parcel.layers.len()));
    match duplicates::find(tree, files, has_layers) {
        Ok(duplicates) => parcel.duplicates = Some(duplicates),
        Err(error) => parcel.gaps.push(Gap::absent(Field::Duplicates, format!("cannot compare its files: {error}"))),
    }
}

/// Fills in the language packages and the advice. `links` are further names of `files`, and `needed` are the files of
/// the entrypoint. Returns the files that no package or cache counts, if that is known.
pub(super) fn by_owners(
    tree: &Tree,
    files: &[(NodeId, FileId)],
    links: &[(NodeId, FileId)],
    installed: &[Installed],
    owners: &Owners,
    needed: &HashSet<FileId>,
    parcel: &mut Parcel,
) -> Option<Vec<(NodeId, FileId)>> {
    let mut claims = Claims::of_system(installed, owners);
    parcel.advice = Some(advice::give(tree, installed, needed, !parcel.layers.is_empty(), &mut claims));
    let in_languages = languages::list(tree, files, links, &claims, parcel);
    parcel.distribution = OS_RELEASES.iter().find_map(|path| match &*tree.declared(tree.find(path).ok()??)? {
        Declared::System(system) => Some(system.clone()),
        _ => None,
    });
    let in_languages = in_languages?;
    let is_unclaimed = |(_, file): &(NodeId, FileId)| claims.claimant(*file).is_none() && !in_languages.contains(file);
    Some(files.iter().copied().filter(is_unclaimed).collect())
}

/// Takes back all of the above.
pub(crate) fn withdraw(parcel: &mut Parcel) {
    parcel.sizes = None;
    parcel.hidden = None;
    parcel.duplicates = None;
    parcel.advice = None;
    parcel.language_packages = None;
}
