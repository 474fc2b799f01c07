//! An image's name, completed by Docker's rules. It is parsed by hand, because compiling the usual regular
//! expression takes as long as a whole cached run.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, bail, ensure};
use reqwest::Url;

use crate::weigh::io::digest::Digest;

pub(super) const DOCKER_HUB: &str = "docker.io";
pub(super) const DOCKER_HUB_API: &str = "registry-1.docker.io";
const LONGEST_REPOSITORY: usize = 255;
const LONGEST_TAG: usize = 128;
/// What comes before a name that was copied from a browser or a shell.
const PASTED: [&str; 4] = ["hub.docker.com/_/", "hub.docker.com/r/", "docker pull ", "podman pull "];

/// Every part is safe to put in a URL.
#[derive(Clone, Debug)]
pub(crate) struct Reference {
    /// With its port, if one was given.
    pub(super) host: String,
    pub(super) repository: String,
    pub(super) version: Version,
    /// The repository as it was typed, if no host was. An alias may stand for it.
    pub(super) short_name: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Version {
    Tag(String),
    Digest(Digest),
}

impl Version {
    /// As it ends an image's name.
    pub(super) fn suffix(&self) -> String {
        match self {
            Self::Tag(tag) => format!(":{tag}"),
            Self::Digest(digest) => format!("@{digest}"),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tag(tag) => tag.fmt(f),
            Self::Digest(digest) => digest.fmt(f),
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}{}", self.host, self.repository, self.version.suffix())
    }
}

/// Two names are equal if Docker's rules complete them alike.
impl PartialEq for Reference {
    fn eq(&self, other: &Self) -> bool {
        self.host == other.host && self.repository == other.repository && self.version == other.version
    }
}

impl Reference {
    /// What follows `docker://`, to which Podman applies no alias.
    pub(crate) fn without_alias(text: &str) -> Result<Self> {
        Ok(Self { short_name: None, ..text.parse()? })
    }

    /// What follows the login in `USER:PASSWORD@HOST/NAME`.
    pub(crate) fn after_login(text: &str) -> Option<&str> {
        let last_slash = text.rfind('/')?;
        let end_of_login = text[..last_slash].rfind('@')?;
        Some(&text[end_of_login + 1..])
    }
}

/// The one name of a registry that has several.
pub(super) fn canonical_host(host: &str) -> String {
    let host = host.to_ascii_lowercase();
    if ["index.docker.io", DOCKER_HUB_API, "registry.hub.docker.com"].contains(&host.as_str()) {
        DOCKER_HUB.into()
    } else {
        host
    }
}

impl FromStr for Reference {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        ensure!(Self::after_login(text).is_none(), "a name cannot hold a login; use `docker login` or `podman login`");
        let text = text.trim_end_matches('/');
        if let Some(name) = PASTED.iter().find_map(|start| text.strip_prefix(start)) {
            bail!("it is not an image's name; did you mean {name}?");
        }
        let (name, digest) = match text.split_once('@') {
            Some((name, digest)) => (name, Some(digest)),
            None => (text, None),
        };
        let (typed_host, path) = split_host(name);
        let (repository, tag) = match path.split_once(':') {
            Some((repository, tag)) => (repository, Some(tag)),
            None => (path, None),
        };

        let host = canonical_host(typed_host.unwrap_or(DOCKER_HUB));
        ensure!(is_host(&host), "`{host}` is not a registry's host and port");
        check_repository(repository, text)?;
        let version = version(name, tag, digest)?;
        let short_name = typed_host.is_none().then(|| repository.to_owned());
        let is_official = host == DOCKER_HUB && !repository.contains('/');
        let repository = if is_official { format!("library/{repository}") } else { repository.to_owned() };
        Ok(Self { host, repository, version, short_name })
    }
}

/// The first part of a name is a host only if it looks like one.
fn split_host(name: &str) -> (Option<&str>, &str) {
    match name.split_once('/') {
        Some((host, path)) if host.contains(['.', ':']) || host.eq_ignore_ascii_case("localhost") => (Some(host), path),
        _ => (None, name),
    }
}

fn is_host(host: &str) -> bool {
    let is_plain = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte));
    is_plain && !host.ends_with(':') && Url::parse(&format!("https://{host}")).is_ok()
}

/// `text` is all that was typed.
fn check_repository(repository: &str, text: &str) -> Result<()> {
    if is_repository(repository) {
        return Ok(());
    }
    let lowered = repository.to_lowercase();
    if is_repository(&lowered) {
        bail!("an image's name is in lower case; did you mean {}?", text.replacen(repository, &lowered, 1));
    }
    bail!("it is not a file, nor an image's name such as nginx:latest or ghcr.io/owner/app:1.0")
}

/// A digest counts for more than a tag. `name` is what was typed before the `@`.
fn version(name: &str, tag: Option<&str>, digest: Option<&str>) -> Result<Version> {
    if let Some(tag) = tag {
        ensure!(is_tag(tag), "`{tag}` is not a tag, which is up to {LONGEST_TAG} letters, digits, `_`, `.` and `-`");
    }
    let Some(digest) = digest else { return Ok(Version::Tag(tag.unwrap_or("latest").to_owned())) };
    if format!("sha256:{digest}").parse::<Digest>().is_ok() {
        bail!("did you mean {name}@sha256:{digest}?");
    }
    if tag.is_none() && is_tag(digest) {
        bail!("a digest follows `@`; did you mean {name}:{digest}?");
    }
    Ok(Version::Digest(digest.parse()?))
}

fn is_repository(name: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_separator = |between: &str| matches!(between, "." | "_" | "__") || between.chars().all(|c| c == '-');
    let is_component = |part: &str| {
        part.starts_with(is_letter) && part.ends_with(is_letter) && part.split(is_letter).all(is_separator)
    };
    name.len() <= LONGEST_REPOSITORY && name.split('/').all(is_component)
}

pub(super) fn is_tag(tag: &str) -> bool {
    let allowed = tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte));
    allowed && (1..=LONGEST_TAG).contains(&tag.len()) && !tag.starts_with(['.', '-'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_completed_and_refused_by_dockers_rules() {
        let digest = format!("@sha256:{:064}", 0);
        for (typed, complete) in [
            ("nginx", "docker.io/library/nginx:latest"),
            ("a/b:1.0", "docker.io/a/b:1.0"),
            ("a.b:5000", "docker.io/library/a.b:5000"),
            ("a--b", "docker.io/library/a--b:latest"),
            ("docker.io/a", "docker.io/library/a:latest"),
            ("index.docker.io/a/b", "docker.io/a/b:latest"),
            ("localhost/a", "localhost/a:latest"),
            ("localhost:5000/a/b__c:T_1", "localhost:5000/a/b__c:T_1"),
            ("[::1]:5000/a", "[::1]:5000/a:latest"),
            (&format!("app:1{digest}"), &format!("docker.io/library/app{digest}")),
        ] {
            assert_eq!(typed.parse::<Reference>().unwrap().to_string(), complete);
        }
        for typed in ["a..b", "a/../b", "-a", "b:.x", "A", "a:b:c", "a//b", "a_-b", "x.test/a?b", "x.test/a#b"] {
            assert!(typed.parse::<Reference>().is_err(), "{typed}");
        }
    }
}
