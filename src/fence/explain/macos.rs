//! macOS has no fence of isoprof's own to raise alone.

use super::Mechanism;

pub const MECHANISMS: &[Mechanism] = &[];
