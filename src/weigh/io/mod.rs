//! What every reader needs: HTTP, the cache, digests, decompression, limits, and files opened with care.

pub(super) mod cache;
pub(super) mod confined;
pub(super) mod crew;
pub(super) mod decompress;
pub(super) mod digest;
pub(super) mod http;
pub(super) mod input;
pub(super) mod interruptible;
pub(super) mod limits;
pub(super) mod path;
pub(super) mod relay;
pub(super) mod settings_files;
pub(super) mod spool;
