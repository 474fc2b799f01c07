//! The entry points of `fuzz/`. Only that package turns this module on.

pub use crate::fence::fuzz_seccomp as seccomp;
pub use crate::weigh::fuzz::*;

/// Reads `data` as saved records, and renders them in every format.
pub fn record(data: &[u8]) {
    for record in crate::record::read(data).unwrap_or_default() {
        for format in crate::render::FORMATS {
            format.render(&record);
        }
    }
}
