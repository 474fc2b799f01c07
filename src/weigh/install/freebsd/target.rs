//! The system to install on, and the variables by which pkg's URLs and paths refer to it.

use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::{Context, Result};

use super::abi::Abi;

/// An ABI with the rest of its release's number.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Target {
    pub abi: Abi,
    /// The 1 of 15.1.
    pub minor: Option<u32>,
    pub patch: u32,
}

impl Target {
    /// `osversion` is such as 1501000 for 15.1.
    pub fn with_osversion(abi: Abi, osversion: &str) -> Result<Self> {
        let number: u32 = osversion.parse().with_context(|| format!("`{osversion:.20}` is not an OSVERSION"))?;
        let abi = Abi { release: Some(number / 100_000), ..abi };
        Ok(Self { abi, minor: Some(number / 1000 % 100), patch: number % 1000 })
    }

    /// This target, with what it leaves open filled in from `other`.
    pub fn or(self, other: &Self) -> Self {
        let abi = self.abi.or(&other.abi);
        if self.minor.is_none() && abi.release == other.abi.release {
            return Self { abi, ..other.clone() };
        }
        Self { abi, ..self }
    }

    /// As pkg does, this takes a minor release that is not known to be 0.
    pub fn variables(&self) -> Variables {
        let major = self.abi.release.unwrap_or(0);
        let minor = self.minor.unwrap_or(0);
        let osversion = u64::from(major) * 100_000 + u64::from(minor) * 1000 + u64::from(self.patch);
        Variables(BTreeMap::from([
            ("ABI", self.abi.to_string()),
            ("ALTABI", self.abi.old_spelling()),
            ("ARCH", self.abi.processor.clone().unwrap_or_default()),
            ("OSNAME", self.abi.os.clone().unwrap_or_default()),
            ("OSVERSION", osversion.to_string()),
            ("RELEASE", major.to_string()),
            ("VERSION_MAJOR", major.to_string()),
            ("VERSION_MINOR", minor.to_string()),
        ]))
    }
}

/// Such as `FreeBSD:15:amd64` or `FreeBSD:15.1:amd64`.
impl FromStr for Target {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let abi = text.parse()?;
        let release = text.split(':').nth(1).unwrap_or_default();
        let minor = release.split(['.', '-']).nth(1).map(str::parse).transpose();
        let minor = minor.with_context(|| format!("`{release}` is not a release, such as 15 or 15.1"))?;
        Ok(Self { abi, minor, patch: 0 })
    }
}

pub(super) struct Variables(pub BTreeMap<&'static str, String>);

impl Variables {
    /// Replaces each `${NAME}` and `$NAME`. Any other name stays as it is.
    pub fn expand(&self, text: &str) -> String {
        let mut expanded = text.to_owned();
        for (name, value) in &self.0 {
            expanded = expanded.replace(&format!("${{{name}}}"), value);
            expanded = expanded.replace(&format!("${name}"), value);
        }
        expanded
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hosts_minor_release_counts_only_for_its_own_major_release() {
        let host = Target::with_osversion("FreeBSD:15:amd64".parse().unwrap(), "1501002").unwrap();
        let expand = |asked: &str| asked.parse::<Target>().unwrap().or(&host).variables().expand("$ABI $OSVERSION");
        assert_eq!(expand("*"), "FreeBSD:15:amd64 1501002");
        assert_eq!(expand("FreeBSD:15:arm64"), "FreeBSD:15:aarch64 1501002");
        assert_eq!(expand("FreeBSD:15.0:amd64"), "FreeBSD:15:amd64 1500000");
        assert_eq!(expand("FreeBSD:14:amd64"), "FreeBSD:14:amd64 1400000");
    }
}
