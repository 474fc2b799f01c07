//! macOS has no fence of isoprof's own: it offers the ladder on the host, and wrappers.

use std::io;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::fence::backend::fence::Backend;
use crate::fence::measure::inspect::Idle;
use crate::fence::probe::workspace::Workspace;
use crate::fence::probe::{MACH_PORT, ProbeKind, mach_port};
use crate::fence::wire::message::Observation;
use crate::record::{FenceShape, Gap};
use crate::sys::scratch::RunDir;

pub const KINDS: &[Backend] = &[];
pub const DEFAULT_FENCES: &[&str] = &[];
pub const PROBES: &[ProbeKind] = &[ProbeKind { name: MACH_PORT, prepare: mach_port::prepare }];
pub const DENIALS: &[i32] = &[];
/// On x86-64 the number carries its class, which is 2 for the BSD calls.
pub const GETPPID: i64 = if cfg!(target_arch = "x86_64") { 2 << 24 | 39 } else { 39 };
pub const MAX_RSS_UNIT: u64 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub enum Step {}

impl Step {
    pub fn take(self, _: &mut Workspace) -> Result<Vec<String>> {
        match self {}
    }
}

pub fn observe(_: &Workspace) -> Observation {
    Observation::default()
}

pub fn pin(_cpus: &[usize]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn visit(cpu: usize) -> io::Result<()> {
    pin(&[cpu])
}

/// No process can be pinned, so none has a CPU of its own.
pub fn current_cpu() -> Option<usize> {
    None
}

/// The kernel has no such signal. A worker still ends when its input closes.
pub fn die_with_parent(_die: bool) -> io::Result<()> {
    Ok(())
}

/// A run makes nothing outside its directory.
pub fn sweep(_: &RunDir) -> Result<Vec<String>> {
    Ok(Vec::new())
}

pub fn weigh_idle_processes(_: &Idle, shape: &mut FenceShape) {
    shape.gaps.push(Gap::absent("idle_memory_bytes", "it is not measured on macOS"));
}

/// Nothing that a run makes outlives the reboot that may take its directory.
pub fn sweep_strays() -> Vec<Result<Vec<String>>> {
    Vec::new()
}
