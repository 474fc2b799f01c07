//! Platforms, and which of an image's builds suits one best.

use std::fmt;
use std::str::FromStr;

/// An operating system and processor, parsed from `OS/ARCH[/VARIANT]`, as in `linux/arm/v7`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Platform {
    os: String,
    arch: String,
    variant: Option<String>,
}

/// Text that is not of the form `OS/ARCH[/VARIANT]`.
#[derive(Debug, thiserror::Error)]
#[error("a platform is OS/ARCH or OS/ARCH/VARIANT, such as linux/amd64 or linux/arm/v7")]
#[non_exhaustive]
pub struct InvalidPlatform;

/// A variant's number: `v8.2` is (8, 2).
type Level = (u32, u32);

impl Platform {
    /// Names that `uname` and distributions use become those that images use.
    pub(crate) fn new(os: &str, arch: &str, variant: Option<&str>) -> Self {
        let tidy = |name: &str| name.trim().to_lowercase();
        let (os, arch) = (tidy(os), tidy(arch));
        let (arch, implied) = match arch.as_str() {
            "x86_64" | "x86-64" | "x64" => ("amd64", None),
            "aarch64" => ("arm64", None),
            "i386" | "i686" | "x86" => ("386", None),
            "armhf" | "armv7" | "armv7l" => ("arm", Some("v7")),
            "armel" | "armv6" | "armv6l" => ("arm", Some("v6")),
            "loongarch64" => ("loong64", None),
            "powerpc64" if cfg!(target_endian = "little") => ("ppc64le", None),
            other => (other, None),
        };
        let variant = variant.filter(|it| !it.is_empty()).or(implied).map(tidy);
        Self { os: if os == "macos" { "darwin".into() } else { os }, arch: arch.into(), variant }
    }

    pub(crate) fn host() -> Self {
        Self::new(std::env::consts::OS, std::env::consts::ARCH, None)
    }

    pub(crate) fn os(&self) -> &str {
        &self.os
    }

    pub(crate) fn architecture(&self) -> &str {
        &self.arch
    }

    pub(crate) fn with_linux(&self) -> Self {
        Self { os: "linux".into(), ..self.clone() }
    }

    pub(crate) fn is_windows(&self) -> bool {
        self.os == "windows"
    }

    /// What attestations give as their platform.
    pub(crate) fn is_unknown(&self) -> bool {
        self.os == "unknown" && self.arch == "unknown"
    }

    /// The build that suits this platform best: its own variant, then older ones, never a newer one.
    /// Of equals, the first.
    pub(crate) fn best<T>(&self, builds: impl IntoIterator<Item = T>, platform_of: impl Fn(&T) -> &Self) -> Option<T> {
        let ranked = builds.into_iter().filter_map(|build| Some((self.rank(platform_of(&build))?, build)));
        let (_, best) = ranked.min_by_key(|&(rank, _)| std::cmp::Reverse(rank))?;
        Some(best)
    }

    pub(crate) fn runs(&self, build: &Self) -> bool {
        self.rank(build).is_some()
    }

    /// Whether the variant is exactly this one, and how new it is. `None` if the build cannot run here.
    fn rank(&self, build: &Self) -> Option<(bool, Level)> {
        if self.os != build.os || self.arch != build.arch {
            return None;
        }
        let is_exact = self.variant == build.variant;
        match (self.level(), build.level()) {
            (Some(wanted), Some(offered)) if offered <= wanted => Some((is_exact, offered)),
            _ if is_exact || build.variant.is_none() => Some((is_exact, (0, 0))),
            _ => None,
        }
    }

    fn level(&self) -> Option<Level> {
        let usual = match self.arch.as_str() {
            "arm" => "7",
            "arm64" => "8",
            _ => "1",
        };
        let number = self.variant.as_deref().unwrap_or(usual).trim_start_matches('v');
        let (major, minor) = number.split_once('.').unwrap_or((number, "0"));
        major.parse().ok().zip(minor.parse().ok())
    }
}

impl FromStr for Platform {
    type Err = InvalidPlatform;

    fn from_str(text: &str) -> Result<Self, InvalidPlatform> {
        let parts: Vec<_> = text.split('/').map(str::trim).collect();
        match parts[..] {
            _ if parts.contains(&"") => Err(InvalidPlatform),
            [os, arch] => Ok(Self::new(os, arch, None)),
            [os, arch, variant] => Ok(Self::new(os, arch, Some(variant))),
            _ => Err(InvalidPlatform),
        }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.40}/{:.40}", self.os, self.arch)?;
        self.variant.iter().try_for_each(|variant| write!(f, "/{variant:.40}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exact_variant_wins_then_older_ones_and_never_newer() {
        for (wanted, offers, best) in [
            ("linux/arm/v7", "linux/arm/v5 linux/arm/v7 linux/arm/v6", Some("linux/arm/v7")),
            ("linux/arm/v7", "linux/arm/v5 linux/arm/v8 linux/arm/v6", Some("linux/arm/v6")),
            ("linux/arm/v5", "linux/arm/v6 linux/arm64", None),
            ("linux/arm/v6", "linux/arm linux/arm/v5", Some("linux/arm/v5")),
            ("linux/arm", "linux/arm/v6 linux/arm/v7", Some("linux/arm/v7")),
            ("Linux/aarch64", "linux/arm64/v9 linux/arm64/v8", Some("linux/arm64/v8")),
            ("linux/arm64/v8", "freebsd/arm64 linux/arm64", Some("linux/arm64")),
            ("linux/x86_64", "linux/amd64/v3 linux/amd64", Some("linux/amd64")),
            ("linux/amd64/v3", "linux/amd64 linux/amd64/v4 linux/amd64/v2", Some("linux/amd64/v2")),
        ] {
            let offers = offers.split(' ').map(|offer| offer.parse::<Platform>().unwrap());
            let found = wanted.parse::<Platform>().unwrap().best(offers, |offer| offer);
            assert_eq!(found.map(|found| found.to_string()).as_deref(), best, "{wanted}");
        }
    }
}
