//! The stores from which pnpm and Bun install by hard link. A layer may hold a manifest under its name in the store,
//! long before the link shows what it is. Cached summaries depend on this, so a change raises `SUMMARY_FORMAT`.

use std::io::Read;

use super::declaration::Declared;
use super::manifests;
use crate::weigh::io::path;

/// Larger JSON is nearly always data, which would take long to parse.
const LARGEST_MANIFEST: u64 = 256 << 10;

/// `head` is the start of the file.
pub(crate) fn may_be_manifest(file: &[u8], size: u64, head: &[u8]) -> bool {
    let is_object = head.trim_ascii_start().starts_with(b"{");
    is_object && size <= LARGEST_MANIFEST && (is_in_pnpm_store(file) || is_bun_manifest(file))
}

/// `None` for any other JSON.
pub(crate) fn read(file: impl Read) -> Option<Declared> {
    match manifests::npm(file) {
        Ok(Some(Declared::Package(_, named))) => Some(Declared::InStore(named)),
        _ => None,
    }
}

/// pnpm names a file by its hash, as `files/ab/cdef…`.
fn is_in_pnpm_store(file: &[u8]) -> bool {
    let (directory, name) = path::split(file);
    let (above, folder) = path::split(directory);
    path::split(above).1 == b"files" && folder.len() == 2 && name.iter().all(u8::is_ascii_hexdigit)
}

/// Bun keeps a package as `NAME@VERSION`, with more after that in later releases.
fn is_bun_manifest(file: &[u8]) -> bool {
    let (directory, name) = path::split(file);
    name == b"package.json" && path::split(directory).1.contains(&b'@')
}
