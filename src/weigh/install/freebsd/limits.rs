//! How much of a repository is too much. `docs/limits.md` lists these.

use crate::weigh::io::limits::Limit;

const MIB: u64 = 1 << 20;

pub(super) const META: Limit = Limit::bytes(MIB, "a repository's meta file");
pub(super) const CATALOGUE: Limit = Limit::bytes(1024 * MIB, "a catalogue, stored or decompressed");
pub(super) const RECORD: Limit = Limit::bytes(8 * MIB, "one record of a catalogue");
pub(super) const NAME: Limit = Limit::bytes(1 << 10, "a name, version or path in a catalogue");
pub(super) const PACKAGES: Limit = Limit::count(500_000, "packages in a catalogue");
pub(super) const HELD: Limit = Limit::bytes(384 * MIB, "what is held in memory of a catalogue or its packages");
pub(super) const MEMBERS: Limit = Limit::count(64, "members in a catalogue's archive");
pub(super) const OTHER_MEMBER: Limit = Limit::bytes(MIB, "a signature, key or other file beside a catalogue");
pub(super) const PROVIDER_STEPS: Limit = Limit::count(50_000_000, "providers considered");
pub(super) const ARCHIVES: Limit = Limit::bytes(128 << 30, "a parcel's packages, stored or decompressed");
pub(super) const NESTING: Limit = Limit::count(16, "levels of nesting in a UCL file");
