//! A parcel's name taken apart, and cut short for a report.

use std::collections::{BTreeMap, BTreeSet};

use crate::record::Parcel;

const PATH_PREFIXES: [&str; 5] = ["oci:", "oci-archive:", "docker-archive:", "dir:", "rootfs:"];
const STORE_PREFIXES: [&str; 2] = ["docker-daemon:", "containers-storage:"];
const DOCKER_HUB_PREFIXES: [&str; 4] = ["docker://", "index.docker.io/", "docker.io/", "library/"];
const SHORT_DIGEST: usize = "sha256:".len() + 12;
/// Names that are still alike with this many parts of their paths are shown whole.
const MOST_PARTS: usize = 3;

pub(super) struct Name<'a> {
    /// A repository, a path, or a list of packages.
    pub source: String,
    pub tag: &'a str,
    /// A repository or a package is named after what it holds. A path may be called anything.
    pub names_a_program: bool,
}

impl<'a> Name<'a> {
    pub fn of(parcel: &'a Parcel) -> Self {
        let name = parcel.name.as_str();
        if parcel.kind.is_install() {
            let packages: BTreeSet<&str> =
                name.split([':', ',', ' ']).skip(1).filter(|word| !word.is_empty()).collect();
            return Self { source: Vec::from_iter(packages).join(","), tag: "", names_a_program: true };
        }
        let after_prefix = PATH_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix));
        let is_path = after_prefix.is_some() || name.starts_with(['/', '.', '~', '-']) || is_archive(name);
        if is_path {
            let rest = after_prefix.unwrap_or(name);
            let (path, tag) = rest.split_once(':').unwrap_or((rest, ""));
            let path = path.trim_start_matches("./").trim_end_matches('/');
            return Self { source: path.to_owned(), tag, names_a_program: false };
        }

        let name = STORE_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        let without_digest = name.split('@').next().unwrap_or(name);
        // A colon in front of the last slash belongs to a port.
        let tagged = without_digest.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (mut repository, tag) = tagged.unwrap_or((without_digest, ""));
        for prefix in DOCKER_HUB_PREFIXES {
            repository = repository.strip_prefix(prefix).unwrap_or(repository);
        }
        Self { source: repository.to_owned(), tag, names_a_program: true }
    }

    /// Each package, or the repository's last part, which stays the same from one registry to another.
    pub fn subjects(&self) -> BTreeSet<&str> {
        self.source.split(',').map(last_part).collect()
    }
}

fn is_archive(name: &str) -> bool {
    let file = name.split(':').next().unwrap_or(name);
    file.contains(".tar") || [".tgz", ".txz", ".tzst"].iter().any(|ending| file.ends_with(ending))
}

pub(super) fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A name for each parcel, with only as much of its path or registry as tells it from the others.
pub(crate) fn short_names<'a>(parcels: impl IntoIterator<Item = &'a Parcel>) -> Vec<String> {
    let parcels = Vec::from_iter(parcels);
    let mut names: Vec<Option<String>> = vec![None; parcels.len()];
    for parts in 1..=MOST_PARTS {
        let cut = |parcel: &&Parcel| {
            if parcel.kind.is_install() { parcel.name.clone() } else { shorten(&parcel.name, parts) }
        };
        let candidates: Vec<String> = parcels.iter().map(cut).collect();
        let mut bearers: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for (candidate, parcel) in candidates.iter().zip(&parcels) {
            bearers.entry(candidate).or_default().insert(&parcel.name);
        }
        for (name, candidate) in names.iter_mut().zip(&candidates) {
            if bearers[candidate.as_str()].len() == 1 {
                name.get_or_insert_with(|| candidate.clone());
            }
        }
    }
    names.into_iter().zip(parcels).map(|(name, parcel)| name.unwrap_or_else(|| parcel.name.clone())).collect()
}

/// Its prefix and the last `parts` of its path, with a digest cut short.
pub(crate) fn shorten(name: &str, parts: usize) -> String {
    let prefix = PATH_PREFIXES.iter().chain(&STORE_PREFIXES).find(|prefix| name.starts_with(**prefix)).unwrap_or(&"");
    let rest = &name[prefix.len()..];
    let all: Vec<&str> = rest.split('/').filter(|part| !part.is_empty()).collect();
    let kept = if all.len() > parts { all[all.len() - parts..].join("/") } else { rest.to_owned() };
    let kept = match kept.split_once('@').filter(|(_, digest)| digest.starts_with("sha")) {
        Some((repository, digest)) => format!("{repository}@{digest:.SHORT_DIGEST$}"),
        None => kept,
    };
    format!("{prefix}{kept}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn short(names: &[&str]) -> Vec<String> {
        let parcels = Vec::from_iter(names.iter().map(|&name| Parcel { name: name.into(), ..Parcel::default() }));
        short_names(&parcels)
    }

    #[test]
    fn a_name_keeps_only_what_tells_it_from_the_others() {
        let pinned = format!("ghcr.io/a/b@sha256:{}", "0123456789abcdef".repeat(4));
        assert_eq!(
            short(&["oci:/home/me/build/web:1", "/tmp/app.tar", "dir:/", "dir:/jails/www/", "-", &pinned]),
            ["oci:web:1", "app.tar", "dir:/", "dir:www", "-", "b@sha256:0123456789ab"]
        );
        assert_eq!(
            short(&["/x/old/app.tar", "/x/new/app.tar", "/x/new/app.tar"]),
            ["old/app.tar", "new/app.tar", "new/app.tar"]
        );
        assert_eq!(short(&["1/a/b/c", "2/a/b/c", "localhost:5000/nginx:1"]), ["1/a/b/c", "2/a/b/c", "nginx:1"]);
    }
}
