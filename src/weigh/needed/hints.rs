//! The files in which `ldconfig` tells a loader where libraries are.

use foldhash::HashMap;

use super::elf::Machine;
use crate::weigh::layer::tar::until_nul;
use crate::weigh::{limits, path};

const OLD_CACHE: &[u8] = b"ld.so-1.7.0";
const NEW_CACHE: &[u8] = b"glibc-ld.so.cache1.1";
const FREEBSD_HINTS: u64 = 0x746e_6845;
/// A system with every library of a large distribution has a few tens of thousands.
const MOST_ENTRIES: usize = 100_000;

/// The paths that glibc's `ld.so.cache` gives for each name, best first. A damaged one gives
/// none, as it does to the loader.
pub(super) fn glibc_cache(cache: &[u8], machine: Machine) -> HashMap<&[u8], Vec<&[u8]>> {
    let mut paths = HashMap::<_, Vec<_>>::default();
    for (name, path) in cache_entries(cache, machine).into_iter().flatten() {
        paths.entry(name).or_default().push(path);
    }
    paths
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
