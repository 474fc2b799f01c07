//! How much of a repository is too much, whatever its package manager. `docs/limits.md` lists these.

use crate::weigh::io::limits::Limit;

const MIB: u64 = 1 << 20;

pub(super) const LOCAL_FILE: Limit = Limit::bytes(4 * MIB, "a file of settings, keys or certificates");
pub(super) const SIGNATURES: Limit = Limit::count(64, "signatures on an index");
pub(super) const RELEASE: Limit = Limit::bytes(16 * MIB, "a release file or its signature");
pub(super) const INDEX: Limit = Limit::bytes(1024 * MIB, "an index, stored or decompressed");
pub(super) const APK_ARCHIVE: Limit = Limit::bytes(128 * MIB, "apk's index as stored");
pub(super) const PARAGRAPH: Limit = Limit::bytes(32 * MIB, "one package's record");
pub(super) const NAME: Limit = Limit::bytes(1 << 10, "a name or version in an index");
pub(super) const PACKAGES: Limit = Limit::count(1_000_000, "packages in the indexes");
pub(super) const HELD: Limit = Limit::bytes(512 * MIB, "what is held in memory of the indexes");
pub(super) const CHAIN: Limit = Limit::count(500, "dependencies in one chain");
pub(super) const STEPS: Limit = Limit::count(50_000_000, "providers considered");
