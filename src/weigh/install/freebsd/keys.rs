//! The keys that may sign a catalogue, each known by its fingerprint: the SHA-256 of its file.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ring::digest::{SHA256, digest};

use super::ucl;
use crate::weigh::install::local_file;

/// The FreeBSD Project's keys for ports, for FreeBSD 15's base system, and the spare for that.
const FREEBSD: [&str; 3] = [
    "b0170035af3acc5f3f3ae1859dc717101b4e6c1d0a794ad554928ca0cbb2f438",
    "1d7b45d20fa8d6ed26f9b4a13ac81a6b5df860b9fe644d07b87e92298ba72595",
    "56a77bdcb6c3cf7984729c6138bd5617c24aa0d466b3b604c96205b2c5629f3c",
];

/// Where a FreeBSD host keeps its own, which may be newer than isoprof's.
const SYSTEM: &str = "/usr/share/keys/pkg*";

#[derive(Default)]
pub(super) struct Keys {
    pub trusted: BTreeSet<String>,
    pub revoked: BTreeSet<String>,
}

pub(super) fn fingerprint(key: &[u8]) -> String {
    hex::encode(digest(&SHA256, key))
}

impl Keys {
    /// The FreeBSD Project's, as isoprof and the host know them.
    pub fn freebsd() -> Result<Self> {
        let mut keys = Self { trusted: FREEBSD.map(String::from).into(), revoked: BTreeSet::new() };
        for directory in glob::glob(SYSTEM)? {
            let directory = directory?;
            if directory.is_dir() {
                keys.add(&directory)?;
            }
        }
        Ok(keys)
    }

    /// Adds those in the subdirectories `trusted` and `revoked`.
    pub fn add(&mut self, directory: &Path) -> Result<()> {
        self.trusted.extend(fingerprints(&directory.join("trusted"))?);
        self.revoked.extend(fingerprints(&directory.join("revoked"))?);
        Ok(())
    }

    /// [`Self::add`], for a directory that someone named and that must therefore exist.
    pub fn add_named(&mut self, directory: &Path) -> Result<()> {
        ensure!(directory.join("trusted").is_dir(), "{} has no directory named trusted", directory.display());
        self.add(directory)
    }
}

/// A file that is not understood is an error, since passing over it could leave a revoked key trusted.
fn fingerprints(directory: &Path) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for path in local_file::list(directory)? {
        let settings = ucl::read(&path)?;
        if settings.0.is_empty() {
            continue;
        }
        let is_sha256 = |text: &&str| text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let fingerprint = settings.text("fingerprint").map(str::trim).filter(is_sha256);
        let fingerprint = fingerprint.with_context(|| format!("{} holds no SHA-256 fingerprint", path.display()))?;
        found.push(fingerprint.to_lowercase());
    }
    Ok(found)
}
