//! macOS has no fence of isoprof's own: it offers the probes on the host, and wrappers.

use anyhow::Result;

use super::idle::Idle;
use crate::Watch;
use crate::fence::probe::workspace::Workspace;
use crate::fence::wire::Observation;
use crate::record::{FenceShape, Field, Gap};
use crate::sys::scratch::RunDir;

pub fn observe(_: &Workspace) -> Observation {
    Observation::default()
}

pub fn weigh_idle_processes(_: &Idle, _: &dyn Watch, shape: &mut FenceShape) {
    shape.gaps.push(Gap::absent(Field::IdleMemoryBytes, "it is not measured on macOS"));
}

/// A run makes nothing outside its directory.
pub fn sweep(_: &RunDir, _: &dyn Watch) -> Result<Vec<String>> {
    Ok(Vec::new())
}

/// Nothing that a run makes outlives the reboot that may take its directory.
pub fn sweep_strays() -> Vec<Result<Vec<String>>> {
    Vec::new()
}
