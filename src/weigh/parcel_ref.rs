//! What a parcel's name stands for.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};

use super::image::source::{self, Engine, Location, Reference, StoredImage};
use super::install::Manager;
use crate::record::ParcelKind;

const PREFIXES: [&str; 10] = [
    "oci",
    "dir",
    "rootfs",
    "pkg",
    "apt",
    "apk",
    "docker-archive",
    "oci-archive",
    "docker-daemon",
    "containers-storage",
];
const ARCHIVE_ENDINGS: [&str; 8] = [".tar", ".tar.gz", ".tgz", ".tar.zst", ".tzst", ".tar.xz", ".txz", ".tar.bz2"];
const HAS_A_QUERY: &str = "an image's name has no question mark; leave that out, with what follows it";

#[derive(Debug, PartialEq)]
pub(super) enum ParcelRef {
    Image(Location),
    Directory(PathBuf),
    /// A tar of a root directory.
    Rootfs(PathBuf),
    Install(Manager, Vec<String>),
}

impl ParcelRef {
    pub(super) fn kind(&self) -> ParcelKind {
        match self {
            Self::Image(_) => ParcelKind::Image,
            Self::Directory(_) => ParcelKind::Dir,
            Self::Rootfs(_) => ParcelKind::Rootfs,
            Self::Install(Manager::Pkg, _) => ParcelKind::Pkg,
            Self::Install(Manager::Apt, _) => ParcelKind::Apt,
            Self::Install(Manager::Apk, _) => ParcelKind::Apk,
        }
    }

    pub(super) fn parse(name: &str) -> Result<Self> {
        let name = trim(name);
        let (prefix, rest) = name.split_once(':').map_or(("", name), |(prefix, rest)| (prefix, rest.trim_start()));
        let prefix = prefix.to_ascii_lowercase();
        ensure!(!name.is_empty(), "the name is empty");
        ensure!(!rest.is_empty() || !PREFIXES.contains(&prefix.as_str()), "nothing follows {prefix}:");
        let is_url = rest.contains("://") && !rest.starts_with("//");
        let takes_no_url = PREFIXES.contains(&prefix.as_str()) && prefix != "containers-storage";
        ensure!(!(is_url && takes_no_url), "{prefix}: does not fetch a URL; download it first");
        Ok(match prefix.as_str() {
            "pkg" => Self::Install(Manager::Pkg, package_names(rest)?),
            "apt" => Self::Install(Manager::Apt, package_names(rest)?),
            "apk" => Self::Install(Manager::Apk, package_names(rest)?),
            "dir" => Self::Directory(from_home(rest)),
            "rootfs" => Self::Rootfs(from_home(rest)),
            "oci" | "docker-archive" | "oci-archive" => Self::Image(saved(rest)),
            "docker" | "https" | "http" if rest.starts_with("//") => {
                ensure!(!rest.contains('?'), HAS_A_QUERY);
                Self::Image(Location::Registry(Reference::without_alias(&rest[2..])?))
            }
            "docker-daemon" => Self::Image(Location::Stored(StoredImage::new(Engine::Docker, rest)?)),
            "containers-storage" => Self::Image(Location::Stored(StoredImage::new(Engine::Podman, rest)?)),
            _ => Self::Image(unprefixed(name, &prefix, rest)?),
        })
    }
}

/// The file or directory that a name stands for, where it is on this machine.
pub(super) fn local_path(name: &str) -> Option<PathBuf> {
    match ParcelRef::parse(name).ok()? {
        ParcelRef::Image(Location::Saved { path, .. }) | ParcelRef::Directory(path) | ParcelRef::Rootfs(path) => {
            Some(path)
        }
        ParcelRef::Image(Location::Registry(_) | Location::Stored(_)) | ParcelRef::Install(..) => None,
    }
}

/// The name for a record or a message: a login typed before a host is left out, and so is a query.
pub(crate) fn without_secrets(name: &str) -> String {
    let name = trim(name);
    if !matches!(ParcelRef::parse(name), Err(_) | Ok(ParcelRef::Image(Location::Registry(_)))) {
        return name.to_owned();
    }
    let (scheme, rest) = name.split_at(name.find("://").map_or(0, |at| at + 3));
    let rest = Reference::after_login(rest).unwrap_or(rest);
    format!("{scheme}{}", rest.split_once('?').map_or(rest, |(address, _)| address))
}

fn package_names(list: &str) -> Result<Vec<String>> {
    let names: Vec<_> = list.split([',', ' ']).filter(|name| !name.is_empty()).map(str::to_owned).collect();
    ensure!(!names.is_empty(), "no package is named");
    Ok(names)
}

fn trim(name: &str) -> &str {
    name.trim_start_matches('\u{feff}').trim()
}

/// A shell leaves alone a `~` that follows a prefix.
fn from_home(path: &str) -> PathBuf {
    path.strip_prefix("~/").and_then(|rest| Some(dirs::home_dir()?.join(rest))).unwrap_or_else(|| path.into())
}

/// `PATH[:IMAGE]`. Either part may hold a colon, so the path is the longest that exists.
fn saved(text: &str) -> Location {
    let splits = text.rmatch_indices(':').map(|(at, _)| (&text[..at], &text[at + 1..]));
    let mut readings = std::iter::once((text, "")).chain(splits);
    let (path, image) = readings.find(|&(path, _)| path == "-" || from_home(path).exists()).unwrap_or((text, ""));
    Location::Saved { path: from_home(path), image: Some(image.to_owned()).filter(|image| !image.is_empty()) }
}

fn unprefixed(name: &str, prefix: &str, rest: &str) -> Result<Location> {
    let local = saved(name);
    if let Location::Saved { path, image } = &local {
        let is_path =
            ["/", "./", "../", "~/"].iter().any(|start| name.starts_with(start)) || matches!(name, "." | "..");
        let is_archive = |name: &str| ARCHIVE_ENDINGS.iter().any(|ending| name.ends_with(ending));
        // `nginx` and `nginx:latest` stay images in a directory that has a program or a folder named `nginx`.
        let could_be_bare_name = !path.to_string_lossy().contains(['/', '.']);
        let holds_image = path.exists() && (!could_be_bare_name || image.is_none()) && source::may_hold_image(path);
        if is_path || holds_image || path == Path::new("-") || is_archive(if prefix.is_empty() { name } else { prefix })
        {
            return Ok(local);
        }
    }
    ensure!(!name.contains('?'), HAS_A_QUERY);
    name.parse().map(Location::Registry).map_err(|error: anyhow::Error| {
        match PREFIXES.iter().find(|known| strsim::damerau_levenshtein(known, prefix) <= 1 + known.len() / 8) {
            Some(known) if Reference::after_login(name).is_none() => {
                anyhow!("no such prefix; did you mean {known}:{rest}?")
            }
            _ if Path::new(name).is_dir() => anyhow!("it is a directory; dir:{name} weighs it as a root"),
            _ => error,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_work_as_people_type_them() {
        let parse = |name| ParcelRef::parse(name).unwrap();
        for typed in
            [" nginx\r\n", "\u{feff}nginx:latest", "docker://nginx", "index.docker.io/library/nginx", "docker.io/nginx"]
        {
            assert_eq!(parse(typed), parse("nginx"), "{typed}");
        }
        assert_eq!(parse("https://GHCR.io/a/b/"), parse("ghcr.io/a/b"));
        assert_eq!(parse("PKG: nginx, curl,"), ParcelRef::Install(Manager::Pkg, vec!["nginx".into(), "curl".into()]));
        assert!(matches!(parse("docker:dind"), ParcelRef::Image(Location::Registry(_))));
        for missing in ["not-here.tar.gz", "not-here.tar:v1"] {
            assert!(matches!(parse(missing), ParcelRef::Image(Location::Saved { .. })));
        }
    }

    #[test]
    fn a_wrong_name_gets_the_right_one_suggested() {
        for (typed, hint) in [
            ("Nginx:Alpine", "nginx:Alpine"),
            ("dri:/jails/www", "dir:/jails/www"),
            ("docker-archve:a/b.tar", "docker-archive:a/b.tar"),
            ("docker-daemon:", "nothing follows"),
            ("https://hub.docker.com/_/nginx", "mean nginx?"),
            ("nginx@1.27", "nginx:1.27"),
            ("docker pull nginx", "mean nginx?"),
            ("pkg:", "nothing follows"),
        ] {
            let message = ParcelRef::parse(typed).unwrap_err().to_string();
            assert!(message.contains(hint), "{typed}: {message}");
        }
    }

    #[test]
    fn a_login_in_a_name_is_never_repeated() {
        for typed in [
            "me:hunter2@registry.test/app",
            "docker://me:a/b@hunter2@registry.test/app@sha256:00",
            "rootfs:https://me:hunter2@files.test/base.txz",
            "rootfs:https://files.test/base.txz?sig=hunter2",
            "https://registry.test/a/b?token=hunter2",
            "registry.test/a/b?token=hunter2",
        ] {
            assert!(!without_secrets(typed).contains("hunter2"));
            assert!(!ParcelRef::parse(typed).unwrap_err().to_string().contains("hunter2"));
        }
        assert_eq!(without_secrets("dir:/jails/base@clean/root"), "dir:/jails/base@clean/root");
    }
}
