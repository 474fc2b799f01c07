//! macOS has no fence of isoprof's own: it offers the ladder on the host, and wrappers.

mod mach_port;

use std::io;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::explain::Layer;
use super::kind::Kind;
use super::message::Observation;
use super::probe::{MACH_PORT, ProbeKind};
use super::shape::Idle;
use super::workspace::Workspace;
use crate::record::{FenceShape, Gap};
use crate::scratch::RunDir;

pub(super) const KINDS: &[Kind] = &[];
pub(super) const DEFAULT_FENCES: &[&str] = &[];
pub(super) const LAYERS: &[Layer] = &[];
pub(super) const PROBES: &[ProbeKind] = &[ProbeKind { name: MACH_PORT, prepare: mach_port::prepare }];
pub(super) const DENIALS: &[i32] = &[];
/// On x86-64 the number carries its class, which is 2 for the BSD calls.
pub(super) const GETPPID: i64 = if cfg!(target_arch = "x86_64") { 2 << 24 | 39 } else { 39 };
pub(super) const MAX_RSS_UNIT: u64 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Step {}

impl Step {
    pub fn take(self, _: &mut Workspace) -> Result<Vec<String>> {
        match self {}
    }
}

pub(super) fn observe(_: &Workspace) -> Observation {
    Observation::default()
}

pub(super) fn pin(_cpus: &[usize]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(super) fn visit(cpu: usize) -> io::Result<()> {
    pin(&[cpu])
}

/// No process can be pinned, so none has a CPU of its own.
pub(super) fn current_cpu() -> Option<usize> {
    None
}

/// The kernel has no such signal. A worker still ends when its input closes.
pub(super) fn die_with_parent(_die: bool) -> io::Result<()> {
    Ok(())
}

/// A run makes nothing outside its directory.
pub(super) fn sweep(_: &RunDir) -> Result<Vec<String>> {
    Ok(Vec::new())
}

pub(super) fn weigh_idle_processes(_: &Idle, shape: &mut FenceShape) {
    shape.gaps.push(Gap::absent("idle_memory_bytes", "it is not measured on macOS"));
}

/// Nothing that a run makes outlives the reboot that may take its directory.
pub(super) fn sweep_strays() -> Vec<Result<Vec<String>>> {
    Vec::new()
}
