//! The system that a package is built for, such as `FreeBSD:15:amd64`.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};

struct Processor {
    pkg: &'static str,
    oci: &'static str,
    /// As old catalogues and `${ALTABI}` name it.
    old: &'static str,
    /// As other tools do.
    aliases: &'static [&'static str],
}

const PROCESSORS: [Processor; 8] = [
    Processor { pkg: "amd64", oci: "amd64", old: "x86:64", aliases: &["x86_64", "x86-64"] },
    Processor { pkg: "aarch64", oci: "arm64", old: "aarch64:64", aliases: &[] },
    Processor { pkg: "i386", oci: "386", old: "x86:32", aliases: &["x86"] },
    Processor { pkg: "armv7", oci: "arm/v7", old: "armv7:32:el:eabi:hardfp", aliases: &["arm"] },
    Processor { pkg: "armv6", oci: "arm/v6", old: "armv6:32:el:eabi:hardfp", aliases: &[] },
    Processor { pkg: "powerpc64", oci: "ppc64", old: "powerpc:64:eb", aliases: &[] },
    Processor { pkg: "powerpc64le", oci: "ppc64le", old: "powerpc:64:el", aliases: &[] },
    Processor { pkg: "riscv64", oci: "riscv64", old: "riscv:64:hf", aliases: &[] },
];

/// A part that is `None` is pkg's `*`, which fits any.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Abi {
    pub os: Option<String>,
    pub release: Option<u32>,
    pub processor: Option<String>,
}

impl Abi {
    pub fn freebsd(release: u32, processor: &str) -> Self {
        Self { os: Some("FreeBSD".into()), release: Some(release), processor: Some(pkg_processor(processor)) }
    }

    /// This ABI with each `*` filled in from `other`.
    pub fn or(self, other: &Self) -> Self {
        let other = other.clone();
        Self {
            os: self.os.or(other.os),
            release: self.release.or(other.release),
            processor: self.processor.or(other.processor),
        }
    }

    /// Whether a library built for this ABI will do for a package built for `user`.
    pub fn serves(&self, user: &Self) -> bool {
        let is_too_old = matches!((self.release, user.release), (Some(own), Some(wanted)) if own < wanted);
        self.same_machine(user) && !is_too_old
    }

    /// Whether a package built for this ABI can be installed on `system`.
    pub fn fits(&self, system: &Self) -> bool {
        self.same_machine(system) && agree(&self.release, &system.release)
    }

    fn same_machine(&self, other: &Self) -> bool {
        agree(&self.os, &other.os) && agree(&self.processor, &other.processor)
    }

    /// As an image would name it, such as `freebsd/arm64`.
    pub fn platform(&self) -> Option<String> {
        let os = self.os.as_ref()?.to_lowercase();
        let name = self.processor.as_deref()?;
        let processor = known_processor(name).map_or(name, |known| known.oci);
        Some(format!("{os}/{processor}"))
    }

    /// Such as `freebsd:15:x86:64`.
    pub fn old_spelling(&self) -> String {
        let os = self.os.as_ref().map(|os| os.to_lowercase());
        let old_name = |name| known_processor(name).map_or(name, |known| known.old).to_owned();
        let processor = self.processor.as_deref().map(old_name);
        Self { os, release: self.release, processor }.to_string()
    }
}

fn agree<T: PartialEq>(one: &Option<T>, other: &Option<T>) -> bool {
    one.is_none() || other.is_none() || one == other
}

fn known_processor(spelling: &str) -> Option<&'static Processor> {
    let is_meant = |it: &&Processor| [it.pkg, it.oci, it.old].contains(&spelling) || it.aliases.contains(&spelling);
    PROCESSORS.iter().find(is_meant)
}

fn pkg_processor(spelling: &str) -> String {
    let spelling = spelling.to_lowercase();
    known_processor(&spelling).map_or(spelling, |known| known.pkg.to_owned())
}

impl FromStr for Abi {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        parse(text.trim()).with_context(|| format!("`{text:.100}` is not an ABI, such as FreeBSD:15:amd64"))
    }
}

fn parse(text: &str) -> Option<Abi> {
    // An ABI becomes part of a URL.
    let is_safe = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":*._-".contains(&byte));
    if text.len() > 64 || !is_safe {
        return None;
    }
    let parts: Vec<_> = text.splitn(3, ':').collect();
    let [os, release, processor] = match parts[..] {
        ["*"] => ["*", "*", "*"],
        [os, "*"] => [os, "*", "*"],
        [os, release, processor] => [os, release, processor],
        _ => return None,
    };
    if parts.contains(&"") {
        return None;
    }
    let mut abi = Abi::default();
    if os != "*" {
        let name = if os.eq_ignore_ascii_case("FreeBSD") { "FreeBSD" } else { os };
        abi.os = Some(name.to_owned());
    }
    if release != "*" {
        let major = release.split('.').next()?;
        abi.release = Some(major.parse().ok()?);
    }
    if processor != "*" {
        abi.processor = Some(pkg_processor(processor));
    }
    Some(abi)
}

impl fmt::Display for Abi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let os = self.os.as_deref().unwrap_or("*");
        let release = self.release.map_or("*".into(), |release| release.to_string());
        let processor = self.processor.as_deref().unwrap_or("*");
        write!(f, "{os}:{release}:{processor}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_abi_is_read_as_people_and_old_catalogues_spell_it() {
        for text in ["FreeBSD:14:amd64", " freebsd:14.3:x86_64 ", "freebsd:14:x86:64"] {
            assert_eq!(text.parse::<Abi>().unwrap().to_string(), "FreeBSD:14:amd64");
        }
        let arm: Abi = "FreeBSD:15:arm64".parse().unwrap();
        assert_eq!((arm.to_string(), arm.platform()), ("FreeBSD:15:aarch64".into(), Some("freebsd/arm64".into())));
        for text in ["", "FreeBSD", "FreeBSD:15", "FreeBSD:x:amd64", "FreeBSD:15:", "FreeBSD:15:amd64/../x"] {
            assert!(text.parse::<Abi>().is_err(), "{text}");
        }
    }
}
