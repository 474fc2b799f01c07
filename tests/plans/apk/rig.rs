//! Builds apk repositories and bases.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::write::GzEncoder;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use crate::repository::{Entry, Repository, tar};
use crate::run::{Weighed, weigh};

pub const INDEX: &str = "x86_64/APKINDEX.tar.gz";
pub const DATABASE: &str = "root/lib/apk/db/installed";

/// Each package is `NAME [VERSION][; FIELD]...`. Its version is 1 unless it says otherwise.
pub fn records(packages: &[impl AsRef<str>]) -> String {
    let record = |package: &str| {
        let (head, fields) = package.split_once("; ").unwrap_or((package, ""));
        let (name, version) = head.split_once(' ').unwrap_or((head, "1"));
        let fields: String = fields.split_terminator("; ").map(|field| format!("{field}\n")).collect();
        let sum = BASE64_STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, head.as_bytes()));
        format!("C:Q1{sum}\nP:{name}\nV:{version}\nA:x86_64\nS:100\nI:1000\n{fields}\n")
    };
    packages.iter().map(|package| record(package.as_ref())).collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// An index without a signature.
pub fn archive(records: &[u8]) -> Vec<u8> {
    gzip(&tar(&[("DESCRIPTION", Entry::File(0o644, b"test")), ("APKINDEX", Entry::File(0o644, records))]))
}

/// A repository, with a root directory beside it that is its base.
pub struct Shelf {
    pub top: Repository,
}

impl Shelf {
    pub fn of(packages: &[impl AsRef<str>]) -> Self {
        Self::holding(&archive(records(packages).as_bytes()))
    }

    /// With this file as its index, and an empty root.
    pub fn holding(index: &[u8]) -> Self {
        let top = Repository::empty();
        top.write(INDEX, index);
        Self { top }.above(&[], "")
    }

    /// `world` has the names that the base has asked for.
    pub fn above(self, installed: &[&str], world: &str) -> Self {
        self.top.write(DATABASE, records(installed));
        self.top.write("root/etc/apk/world", world);
        self
    }

    pub fn flags(&self) -> Vec<String> {
        vec![format!("--apk-repo={}", self.top.path()), format!("--base=dir:{}/root", self.top.path())]
    }

    pub fn weigh(&self, arguments: &[&str]) -> Weighed {
        weigh(arguments.iter().copied().chain(self.flags().iter().map(String::as_str)))
    }
}
