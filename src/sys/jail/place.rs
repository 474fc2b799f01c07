//! The directories in which a run keeps what belongs to its jails.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::sys::scratch::RunDir;

/// The part of a run's directory that holds the places.
pub(super) const AREA: &str = "jails";

/// Holds one jail's root, and the notes on what was made for it elsewhere under the same name.
#[derive(Clone)]
pub(super) struct Place {
    /// The run's name and a few letters more.
    pub name: String,
    pub path: PathBuf,
}

impl Place {
    /// A fresh one, which the sweep will look into.
    pub fn create(run_dir: &RunDir) -> Result<Self> {
        let name = run_dir.fresh_name();
        let path = run_dir.path().join(AREA).join(&name);
        fs::create_dir_all(&path).with_context(|| format!("cannot make {}", path.display()))?;
        Ok(Self { name, path })
    }
}
