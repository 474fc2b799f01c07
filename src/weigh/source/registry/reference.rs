//! An image's name, completed by Docker's rules. oci-spec's parser would compile a regular expression that
//! takes as long as a whole cached run, and it refuses IPv6 hosts.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, bail, ensure};
use reqwest::Url;

use crate::weigh::digest::Digest;

pub(super) const DOCKER_HUB: &str = "docker.io";
pub(super) const DOCKER_HUB_API: &str = "registry-1.docker.io";
const LONGEST_REPOSITORY: usize = 255;
const LONGEST_TAG: usize = 128;

/// Every part is safe to put in a URL.
#[derive(Clone, Debug)]
pub(in crate::weigh) struct Reference {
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
    pub(in crate::weigh) fn without_alias(text: &str) -> Result<Self> {
        Ok(Self { short_name: None, ..text.parse()? })
    }

    /// What follows the login in `USER:PASSWORD@HOST/NAME`.
    pub(in crate::weigh) fn after_login(text: &str) -> Option<&str> {
        Some(&text[text[..text.rfind('/')?].rfind('@')? + 1..])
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
        let pasted = ["hub.docker.com/_/", "hub.docker.com/r/", "docker pull ", "podman pull "];
        if let Some(name) = pasted.iter().find_map(|start| text.strip_prefix(start)) {
            bail!("it is not an image's name; did you mean {name}?");
        }
        let (name, digest) = text.split_once('@').map_or((text, None), |(name, digest)| (name, Some(digest)));
        let (host, path) = match name.split_once('/') {
            Some((host, path)) if host.contains(['.', ':']) || host.eq_ignore_ascii_case("localhost") => {
                (canonical_host(host), path)
            }
            _ => (DOCKER_HUB.to_owned(), name),
        };
        let (repository, tag) = path.split_once(':').unwrap_or((path, "latest"));

        let plain_host = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte));
        ensure!(
            plain_host && !host.ends_with(':') && Url::parse(&format!("https://{host}")).is_ok(),
            "`{host}` is not a registry's host and port"
        );
        if !is_repository(repository) {
            let lowered = repository.to_lowercase();
            ensure!(
                !is_repository(&lowered),
                "an image's name is in lower case; did you mean {}?",
                text.replacen(repository, &lowered, 1)
            );
            bail!("it is not a file, nor an image's name such as nginx:latest or ghcr.io/owner/app:1.0");
        }
        ensure!(is_tag(tag), "`{tag}` is not a tag, which is up to {LONGEST_TAG} letters, digits, `_`, `.` and `-`");
        let version = match digest {
            Some(bare) if format!("sha256:{bare}").parse::<Digest>().is_ok() => {
                bail!("did you mean {name}@sha256:{bare}?")
            }
            Some(tag) if is_tag(tag) && !path.contains(':') => {
                bail!("a digest follows `@`; did you mean {name}:{tag}?")
            }
            Some(digest) => Version::Digest(digest.parse()?),
            None => Version::Tag(tag.to_owned()),
        };
        let official = host == DOCKER_HUB && !repository.contains('/');
        Ok(Self {
            host,
            repository: if official { format!("library/{repository}") } else { repository.to_owned() },
            version,
            short_name: (path == name).then(|| repository.to_owned()),
        })
    }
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
    fn names_are_completed_and_refused_as_oci_spec_does() {
        let digest = format!("app:1@sha256:{:064}", 0);
        let names = "nginx a/b:1.0 a.b:5000 localhost/a localhost:5000/a/b__c:T_1 docker.io/a index.docker.io/a/b a--b \
                     a..b a/../b -a b:.x A a:b:c a//b a_-b x.test/a?b x.test/a#b";
        for name in names.split(' ').chain([digest.as_str()]) {
            let ours = name.parse::<Reference>().ok().map(|it| (it.host, it.repository));
            let theirs = name.parse::<oci_spec::distribution::Reference>().ok();
            assert_eq!(ours, theirs.map(|it| (it.registry().to_owned(), it.repository().to_owned())), "{name}");
        }
        assert_eq!("[::1]:5000/a".parse::<Reference>().unwrap().host, "[::1]:5000");
    }
}
