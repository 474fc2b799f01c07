//! The files in which `ldconfig` tells a loader where libraries are.

use std::cell::OnceCell;
use std::io;

use foldhash::HashMap;

use crate::weigh::fs::elf::Machine;
use crate::weigh::fs::layer::tar::until_nul;
use crate::weigh::io::{limits, path};

const OLD_CACHE: &[u8] = b"ld.so-1.7.0";
const NEW_CACHE: &[u8] = b"glibc-ld.so.cache1.1";
const FREEBSD_HINTS: u64 = 0x746e_6845;
/// A system with every library of a large distribution has a few tens of thousands.
const MOST_ENTRIES: usize = 100_000;

/// The paths for each library's name, best first.
pub(super) type Libraries<'a> = HashMap<&'a [u8], Vec<&'a [u8]>>;

/// glibc's `ld.so.cache`, parsed when a program of either byte order first needs it.
pub(super) struct GlibcCache<'a> {
    bytes: Result<&'a [u8], &'a io::Error>,
    parsed: [OnceCell<Libraries<'a>>; 2],
}

impl<'a> GlibcCache<'a> {
    pub(super) fn new(bytes: Result<&'a [u8], &'a io::Error>) -> Self {
        Self { bytes, parsed: Default::default() }
    }

    /// A damaged cache gives none, as it does to the loader.
    pub(super) fn libraries(&self, machine: Machine) -> io::Result<&Libraries<'a>> {
        let bytes = self.bytes.map_err(|error| io::Error::other(format!("ld.so.cache: {error}")))?;
        Ok(self.parsed[usize::from(machine.big_endian)].get_or_init(|| {
            let mut libraries = Libraries::default();
            for (name, path) in cache_entries(bytes, machine).into_iter().flatten() {
                libraries.entry(name).or_default().push(path);
            }
            libraries
        }))
    }
}

fn cache_entries(mut cache: &[u8], machine: Machine) -> Option<impl Iterator<Item = (&[u8], &[u8])>> {
    if cache.starts_with(OLD_CACHE) {
        // Until glibc 2.32 the table in use came after an older one, aligned as the machine aligns 64 bits.
        let end = usize::try_from(16 + 12 * machine.field(cache, 12, 4)?).ok()?;
        cache = [end, end.next_multiple_of(8)]
            .into_iter()
            .find_map(|at| cache.get(at..).filter(|it| it.starts_with(NEW_CACHE)))?;
    }
    let count = machine.field(cache.strip_prefix(NEW_CACHE)?, 0, 4)? as usize;
    Some(cache.get(48..)?.chunks_exact(24).take(count.min(MOST_ENTRIES)).filter_map(move |entry| {
        // Which variant for a newer processor gets loaded depends on the host, so the baseline stands for all.
        let baseline = machine.field(entry, 16, 8)? == 0;
        let text = |at| text_at(cache, machine.field(entry, at, 4)?);
        baseline.then_some((text(4)?, text(8)?))
    }))
}

/// The colon-separated directories in FreeBSD's `ld-elf.so.hints`.
pub(super) fn freebsd_directories(hints: &[u8], machine: Machine) -> Option<String> {
    let field = |index: usize| machine.field(hints, 4 * index, 4);
    let list = text_at(hints, field(2)? + field(4)?).filter(|_| field(0) == Some(FREEBSD_HINTS))?;
    Some(path::text(list).into_owned())
}

fn text_at(bytes: &[u8], offset: u64) -> Option<&[u8]> {
    let rest = bytes.get(usize::try_from(offset).ok()?..)?;
    Some(until_nul(&rest[..rest.len().min(limits::PATH.max as usize)]))
}
