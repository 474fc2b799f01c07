//! Puts repositories and a plan into a parcel's record.

use super::signer::Signer;
use crate::record::{self, Bytes, Field, Gap, Package, Packages, Parcel};
use crate::weigh::io::digest::{Digest, SHA256};

/// How many names a caveat spells out.
const NAMES_TOLD: usize = 5;

/// What the record tells of one repository.
#[derive(Clone)]
pub(super) struct Provenance {
    pub location: String,
    /// The system that it is for.
    pub system: String,
    pub signer: Signer,
    pub digest: Digest,
    /// Its index as stored.
    pub index_bytes: Bytes,
    pub bootstrap_bytes: Option<Bytes>,
}

/// `keys_option` is the option that makes a signature a must.
pub(super) fn repositories(all: &[Provenance], keys_option: &str, parcel: &mut Parcel) {
    for Provenance { location, system, signer, index_bytes, bootstrap_bytes, .. } in all {
        let signed_by = match signer {
            Signer::Trusted(fingerprint) => Some(fingerprint.clone()),
            Signer::Unknown(doubt) => {
                let which = if all.len() > 1 { format!("{location}: ") } else { String::new() };
                let reason = format!("{which}{doubt}; {keys_option} names keys to require");
                parcel.gaps.push(Gap::note(Field::RepositorySignedBy, reason));
                None
            }
        };
        parcel.repositories.push(record::Repository {
            location: location.clone(),
            abi: Some(system.clone()),
            signed_by,
            index_bytes: Some(*index_bytes),
            bootstrap_bytes: *bootstrap_bytes,
        });
    }
    parcel.repository = parcel.repositories.first().cloned();
    parcel.digest = Some(digest_of_all(&Vec::from_iter(all.iter().map(|one| one.digest.clone()))).to_string());
}

/// One digest as it is, or the digest of several.
pub(super) fn digest_of_all(digests: &[Digest]) -> Digest {
    match digests {
        [only] => only.clone(),
        _ => Digest::of(SHA256, Vec::from_iter(digests.iter().map(Digest::to_string)).join("\n").as_bytes()),
    }
}

/// How a manager speaks of its index and of a package's two sizes.
pub(super) struct Words {
    pub index: &'static str,
    pub download: &'static str,
    pub installed: &'static str,
    /// A sound index may leave out the installed size.
    pub installed_is_optional: bool,
}

pub(super) fn packages(mut items: Vec<Package>, words: &Words, parcel: &mut Parcel) {
    items.sort_by(|one, other| one.name.cmp(&other.name));
    let mut total = |field, key, size_of: fn(&Package) -> Option<Bytes>| {
        if let Some(Package { name, version, .. }) = items.iter().find(|item| size_of(item).is_none()) {
            let is_optional = field == Field::InstalledBytes && words.installed_is_optional;
            let gap = if is_optional { Gap::absent } else { Gap::failed };
            parcel.gaps.push(gap(field, format!("the {} gives no {key} for {name}-{version}", words.index)));
        }
        items.iter().map(size_of).sum()
    };
    parcel.download_bytes = total(Field::DownloadBytes, words.download, |item| item.download_bytes);
    parcel.installed_bytes = total(Field::InstalledBytes, words.installed, |item| item.installed_bytes);
    parcel.packages = Some(Packages { count: items.len() as u64, items });
    parcel.gaps.push(Gap::absent(Field::Needed, "packages have no entrypoint, and --keep does not apply to them"));
    parcel.gaps.push(Gap::absent(Field::Unowned, "every file comes in a package"));
}

/// Explains the figures that only the packages' archives could give.
pub(super) fn no_files(reason: &str, parcel: &mut Parcel) {
    parcel
        .gaps
        .extend([Field::Executables, Field::Privileged, Field::UnpackMs].map(|field| Gap::absent(field, reason)));
}

/// Notes the named packages that cost nothing, and what becomes of the base's own. `parcel` must hold the plan.
pub(super) fn base_changes(named: &[&str], displaced: &[Package], parcel: &mut Parcel) {
    let is_planned = |name: &&str| parcel.package_items().binary_search_by_key(name, |item| &item.name).is_ok();
    let (upgraded, removed): (Vec<_>, Vec<_>) = displaced.iter().map(|old| &*old.name).partition(is_planned);
    let present: Vec<_> = named.iter().copied().filter(|name| !is_planned(name)).collect();
    for (names, start) in [
        (&present, "the base already has"),
        (&upgraded, "the plan counts an upgrade of the base's"),
        (&removed, "the plan removes the base's"),
    ] {
        if !names.is_empty() {
            parcel.gaps.push(Gap::note(Field::Packages, format!("{start} {}", listed(names))));
        }
    }
}

/// The first few of `names`, and how many more there are.
pub(super) fn listed(names: &[&str]) -> String {
    let told = names[..names.len().min(NAMES_TOLD)].join(", ");
    match names.len().saturating_sub(NAMES_TOLD) {
        0 => told,
        untold => format!("{told} and {untold} more"),
    }
}

/// What to say before an error that concerns these repositories together.
pub(super) fn all_of(repositories: &[record::Repository]) -> String {
    let locations: Vec<_> = repositories.iter().map(|one| one.location.as_str()).collect();
    let noun = if locations.len() == 1 { "repository" } else { "repositories" };
    format!("the {noun} {}", listed(&locations))
}

/// Notes a base of another release than the repository's. The first `numbers` of a version of `package` name that.
pub(super) fn other_release(package: &str, numbers: usize, in_base: &str, offered: Option<&str>, parcel: &mut Parcel) {
    let release = |version| str::split(version, |next: char| !next.is_ascii_digit()).take(numbers);
    if let Some(offered) = offered.filter(|&offered| !release(offered).eq(release(in_base))) {
        let versions = format!("it has {package} {in_base:.40}, and the repository has {offered:.40}");
        parcel.gaps.push(Gap::note(Field::Base, format!("the base is of another release: {versions}")));
    }
}
