//! The keys that may sign a catalogue, each known by the SHA-256 of its file.

use std::collections::HashSet;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, ensure};

use super::{limits, ucl};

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
    pub trusted: HashSet<String>,
    pub revoked: HashSet<String>,
}

impl Keys {
    /// FreeBSD's keys, the host's, and those under `own`, which is laid out as pkg's `fingerprints`.
    pub fn load(own: Option<&Path>) -> Result<Self> {
        let mut keys = Self { trusted: FREEBSD.map(String::from).into(), ..Self::default() };
        if let Some(own) = own {
            ensure!(own.join("trusted").is_dir(), "{} has no directory named trusted", own.display());
        }
        for directory in glob::glob(SYSTEM)?.flatten().chain(own.map(Path::to_owned)) {
            keys.trusted.extend(fingerprints(&directory.join("trusted"))?);
            keys.revoked.extend(fingerprints(&directory.join("revoked"))?);
        }
        Ok(keys)
    }
}

fn fingerprints(directory: &Path) -> Result<Vec<String>> {
    let read = || -> io::Result<_> {
        let mut found = Vec::new();
        for entry in fs::read_dir(directory)? {
            let path = entry?.path();
            if path.is_file() {
                let text = limits::OTHER_MEMBER.read_all(fs::File::open(path)?)?;
                found.extend(ucl::value(&String::from_utf8_lossy(&text), "fingerprint").map(str::to_lowercase));
            }
        }
        Ok(found)
    };
    if directory.exists() {
        read().with_context(|| format!("cannot read {}", directory.display()))
    } else {
        Ok(Vec::new())
    }
}
