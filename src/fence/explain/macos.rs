//! macOS has no fence of isoprof's own to raise alone.

use super::mechanism::Mechanism;
use crate::fence::measure::inspect::Inspection;
use crate::fence::options::Options;

pub const MECHANISMS: &[Mechanism] = &[];

pub fn options_like(_: &Inspection, options: Options) -> Options {
    options
}
