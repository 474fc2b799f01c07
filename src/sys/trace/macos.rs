//! Nothing is served on macOS, so nothing is traced.

use std::path::Path;

use super::touches::{Lost, Touches};

pub fn read(_: &Path) -> Result<Touches, Lost> {
    Err(Lost::new("macOS gave no trace"))
}
