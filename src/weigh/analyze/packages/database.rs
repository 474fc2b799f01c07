//! What each package manager contributes.

use anyhow::Result;

use super::installed::Installed;
use super::limited_files::LimitedFiles;
use super::memory_budget::MemoryBudget;

/// One kind of package database.
pub(super) struct Database {
    pub manager: &'static str,
    /// Whether `read` may ask for this file, given its directory and its name.
    pub wants: fn(directory: &[u8], name: &[u8]) -> bool,
    /// Its packages; none if the tree has no such database.
    pub read: fn(&LimitedFiles, &mut MemoryBudget) -> Result<Vec<Installed>>,
}
