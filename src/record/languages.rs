//! The packages of programming languages, which no system's database lists.

use serde::{Deserialize, Serialize};

use super::units::Bytes;

/// A parcel's language packages. They are no part of `packages.count`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct LanguagePackages {
    /// How many there are. A package that is in two places counts twice.
    pub count: u64,
    /// Each one, by ecosystem and name.
    #[serde(default)]
    pub items: Vec<LanguagePackage>,
    /// The files that may declare a package, and that could not be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<String>,
}

impl LanguagePackages {
    /// Every package, unless the list was cut from the record in whole or in part.
    pub(crate) fn whole_list(&self) -> Option<&[LanguagePackage]> {
        (self.items.len() as u64 == self.count).then_some(&self.items)
    }
}

/// One language package, in one place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct LanguagePackage {
    /// Whose package it is.
    pub ecosystem: Ecosystem,
    /// Its name. Java's is `GROUP:ARTIFACT` where the archive tells its group.
    pub name: String,
    /// Its version, if it states one.
    pub version: Option<String>,
    /// The file that declares it.
    pub path: String,
    /// Its files. `null` for one that is built into another's file, or that lists no files.
    pub installed_bytes: Option<Bytes>,
    /// The system package or the advice that counts its bytes too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counted_in: Option<String>,
}

/// The kinds of language package.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Ecosystem {
    /// A distribution with a `dist-info` or an `egg-info`.
    Python,
    /// A package in a `node_modules`.
    Npm,
    /// A Java archive, or what was packed into one.
    Java,
    /// An installed gem.
    Ruby,
    /// A module that is built into a Go program.
    Go,
    /// A crate that is built into a Rust program.
    Rust,
    /// A kind that a later version of isoprof wrote.
    #[serde(other)]
    Other,
}

impl Ecosystem {
    /// The one spelling of all that name the same package. Python's is that of PEP 503.
    pub(crate) fn normalise(self, name: &str) -> String {
        if self != Self::Python {
            return name.to_owned();
        }
        let words: Vec<&str> = name.split(['-', '_', '.']).filter(|word| !word.is_empty()).collect();
        words.join("-").to_lowercase()
    }

    /// Its packages are files or parts of files, so one without a size is built into a file that another counts.
    pub(crate) fn builds_packages_in(self) -> bool {
        matches!(self, Self::Java | Self::Go | Self::Rust)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Python => "Python",
            Self::Npm => "npm",
            Self::Java => "Java",
            Self::Ruby => "Ruby",
            Self::Go => "Go",
            Self::Rust => "Rust",
            Self::Other => "other",
        }
    }
}

/// The system whose packages a parcel holds, as its `os-release` names it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Distribution {
    /// Its `ID`, such as `debian`.
    pub id: String,
    /// Its `VERSION_ID`.
    pub version: Option<String>,
}
