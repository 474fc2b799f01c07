//! How much input is too much. `docs/limits.md` lists these.

use std::fmt;
use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

pub(crate) const DOCUMENT: Limit = Limit::bytes(4 * MIB, "a manifest, index, configuration or login file");
pub(crate) const INDEX_DEPTH: Limit = Limit::count(8, "indexes nested in one another");
pub(crate) const INDEX_ENTRIES: Limit = Limit::count(4096, "index entries");
pub(crate) const ARCHIVE_MEMBERS: Limit = Limit::count(50_000, "members in a saved archive");
pub(crate) const LAYERS: Limit = Limit::count(1000, "layers");
pub(crate) const FILES: Limit = Limit::count(2_000_000, "files");
pub(crate) const PATH: Limit = Limit::bytes(4 * KIB, "a path");
pub(crate) const TAR_METADATA: Limit = Limit::bytes(MIB, "the extended headers of one tar entry");
pub(crate) const LINK_DEPTH: Limit = Limit::count(255, "symlinks in one path");
pub(crate) const PATH_STEPS: Limit = Limit::count(100_000_000, "path components looked up");
pub(crate) const DATABASE: Limit = Limit::bytes(512 * MIB, "a package database file");
pub(crate) const KEPT: Limit = Limit::bytes(768 * MIB, "the names and package databases held in memory");
pub(crate) const LISTED: Limit = Limit::bytes(128 * MIB, "one list of paths in the record");
pub(crate) const SEARCH_LIST: Limit = Limit::bytes(MIB, "a loader's list of directories or preloads");
pub(crate) const START_UP: Limit = Limit::bytes(64 * MIB, "the commands and variables that an image starts with");
pub(crate) const UNPACKED: Limit = Limit::bytes(128 * GIB, "an image's layers, stored or decompressed");
pub(crate) const WRITTEN: Limit = Limit::bytes(128 * GIB, "the files of an unpacked root");
pub(crate) const PLANNED: Limit = Limit::bytes(256 * MIB, "the paths and attributes held while a root is unpacked");
pub(crate) const SPARSE_PIECES: Limit = Limit::count(65_536, "pieces of one sparse file");
pub(crate) const ACCOUNTS: Limit = Limit::bytes(16 * MIB, "a file of users or groups");
pub(crate) const DECLARATION: Limit = Limit::bytes(MIB, "a language package's description");
pub(crate) const FILE_LIST: Limit = Limit::bytes(16 * MIB, "a Python package's list of files");
pub(crate) const DECLARED_NAME: Limit = Limit::bytes(KIB, "a language package's name or version");
pub(crate) const DECLARED: Limit = Limit::count(20_000, "packages in one file");
pub(crate) const BUILT_IN: Limit = Limit::bytes(512 * KIB, "the list of modules in a program, as it is stored");
pub(crate) const BUILT_IN_INFLATED: Limit = Limit::bytes(8 * MIB, "the list of crates in a program, inflated");
pub(crate) const JAR_DEPTH: Limit = Limit::count(4, "Java archives nested in one another");
pub(crate) const JAR_INFLATION: Limit = Limit::count(100, "bytes inflated for each byte of a Java archive");
pub(crate) const COMPARED: Limit = Limit::bytes(4 * GIB, "the files of a directory that are read to find duplicates");
pub(crate) const REDIRECTS: Limit = Limit::count(10, "redirects");

/// The most that isoprof accepts of something.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) struct Limit {
    pub max: u64,
    what: &'static str,
    in_bytes: bool,
}

impl Limit {
    /// A limit on the size of `what`, in a whole number of KiB, MiB or GiB.
    pub(crate) const fn bytes(max: u64, what: &'static str) -> Self {
        Self { max, what, in_bytes: true }
    }

    /// A limit on the number of `what`.
    pub(crate) const fn count(max: u64, what: &'static str) -> Self {
        Self { max, what, in_bytes: false }
    }

    pub(crate) fn check(self, amount: u64) -> io::Result<()> {
        if amount > self.max { Err(io::Error::other(self)) } else { Ok(()) }
    }

    /// Reads to the end, unless that is past the limit.
    pub(crate) fn read_all(self, reader: impl Read) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        reader.take(self.max + 1).read_to_end(&mut bytes)?;
        self.check(bytes.len() as u64)?;
        Ok(bytes)
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { max, what, in_bytes } = *self;
        if !in_bytes {
            return write!(f, "over the limit of {max} {what}");
        }
        let (unit, name) = match max {
            _ if max % GIB == 0 => (GIB, "GiB"),
            _ if max % MIB == 0 => (MIB, "MiB"),
            _ => (KIB, "KiB"),
        };
        write!(f, "over the limit of {} {name} for {what}", max / unit)
    }
}

/// A limit that several threads draw on together.
pub(crate) struct Allowance {
    limit: Limit,
    used: AtomicU64,
}

impl Allowance {
    pub(crate) fn new(limit: Limit) -> Self {
        Self { limit, used: AtomicU64::new(0) }
    }

    pub(crate) fn draw(&self, amount: u64) -> io::Result<()> {
        // Checked alone first, so that the total cannot wrap.
        self.limit.check(amount)?;
        self.limit.check(self.used.fetch_add(amount, Ordering::Relaxed) + amount)
    }
}
