//! What a trace holds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

const MOST_PATH_BYTES: usize = 256 << 20;

/// How much a touch takes in. Each includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Reach {
    /// The name itself, even if it is a symlink.
    Name,
    /// Also what it leads to.
    Target,
    /// Also all that is beneath it, as when a directory is renamed.
    Contents,
}

/// Absolute paths in the root of the traced process. They may pass through symlinks, and need not exist.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Touches {
    paths: BTreeMap<Vec<u8>, Reach>,
    path_bytes: usize,
}

/// Why a trace may lack something.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("the trace lost events, since {0}")]
pub struct Lost(String);

impl Lost {
    pub fn new(cause: impl Into<String>) -> Self {
        Self(cause.into())
    }
}

impl Touches {
    pub fn add(&mut self, path: &[u8], reach: Reach) -> Result<(), Lost> {
        if let Some(earlier) = self.paths.get_mut(path) {
            *earlier = reach.max(*earlier);
            return Ok(());
        }
        self.path_bytes += path.len();
        if self.path_bytes > MOST_PATH_BYTES {
            return Err(Lost::new(format!("its paths take more than the limit of {} MiB", MOST_PATH_BYTES >> 20)));
        }
        self.paths.insert(path.to_vec(), reach);
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], Reach)> {
        self.paths.iter().map(|(path, &reach)| (&path[..], reach))
    }
}
