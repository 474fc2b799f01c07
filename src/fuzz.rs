//! The entry points of `fuzz/`. Only that package turns this module on.

use crate::compare::Diff;
pub use crate::fence::fuzz_seccomp as seccomp;
use crate::render::{FORMATS, Report, Style};
pub use crate::weigh::fuzz::*;

/// Reads `data` as saved records, and renders them in every format, and two of them as a diff.
pub fn record(data: &[u8]) {
    let records = crate::record::read(data).unwrap_or_default();
    for format in FORMATS {
        for record in &records {
            format.render(record);
        }
        if let [old, new] = &records[..] {
            format.write(&Report { diff: Some(&Diff::between(old, new)), ..Report::of(&records) }, Style::default());
        }
    }
}
