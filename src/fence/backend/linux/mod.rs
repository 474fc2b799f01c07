//! Linux's fences, and what the rest of `fence` needs of the system.

pub mod cgroup;
pub mod hierarchy;
pub mod landlock;
pub mod mitigations;
pub mod namespaces;
pub mod observe;
pub mod overlayfs;
pub mod processes;
pub mod runtime;
pub mod seccomp;

use std::io;

use anyhow::{Context as _, Result};
use nix::mount::{MntFlags, umount2};
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

pub use observe::observe;
pub use processes::weigh_idle_processes;
#[cfg(fuzzing)]
pub use seccomp::fuzz as fuzz_seccomp;

use crate::fence::backend::fence::Backend;
use crate::fence::probe::ProbeKind;
use crate::fence::probe::workspace::Workspace;
pub use crate::sys::affinity::{current_cpu, pin, visit};
use crate::sys::scratch::RunDir;

/// In the order in which a stack raises them: each may forbid what the ones before it need.
pub const KINDS: &[Backend] = &[
    runtime::bubblewrap::BACKEND,
    runtime::oci::RUNC,
    runtime::oci::CRUN,
    runtime::oci::GVISOR,
    runtime::podman::BACKEND,
    runtime::docker::BACKEND,
    cgroup::BACKEND,
    namespaces::BACKEND,
    overlayfs::BACKEND,
    landlock::BACKEND,
    seccomp::BACKEND,
];
pub const DEFAULT_FENCES: &[&str] = &["namespaces", "seccomp", "landlock", "overlayfs", "cgroup"];
pub const PROBES: &[ProbeKind] = &[];
/// Errors by which only this system's fences refuse.
pub const DENIALS: &[i32] = &[];
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub const GETPPID: i64 = libc::SYS_getppid;
/// The bytes in one unit of `ru_maxrss`.
pub const MAX_RSS_UNIT: u64 = 1024;

/// A worker's part in raising one fence.
#[derive(Clone, Serialize, Deserialize)]
pub enum Step {
    Contained(runtime::Outside),
    Cgroup(cgroup::Group),
    Namespaces,
    Overlayfs,
    Landlock,
    Mitigations,
    Seccomp(seccomp::Filter),
}

impl Step {
    /// Returns what shows, from inside, that the fence is up.
    pub fn take(self, workspace: &mut Workspace) -> Result<Vec<String>> {
        match self {
            Self::Contained(outside) => outside.prove_out_of_reach(),
            Self::Cgroup(group) => group.join(),
            Self::Namespaces => namespaces::enter(),
            Self::Overlayfs => overlayfs::enter(workspace),
            Self::Landlock => landlock::enter(workspace),
            Self::Mitigations => mitigations::enter(),
            Self::Seccomp(filter) => filter.install(),
        }
    }
}

pub fn die_with_parent(die: bool) -> io::Result<()> {
    Ok(nix::sys::prctl::set_pdeathsig(die.then_some(Signal::SIGKILL))?)
}

/// Removes the run's containers, mounts and cgroups, and names them.
pub fn sweep(run_dir: &RunDir) -> Result<Vec<String>> {
    let mut removed = runtime::sweep(run_dir)?;
    for mount in hierarchy::mounts().iter().rev().filter(|mount| mount.mount_point.starts_with(run_dir.path())) {
        let name = format!("mount {}", mount.mount_point.display());
        umount2(&mount.mount_point, MntFlags::MNT_DETACH).with_context(|| format!("cannot remove {name}"))?;
        removed.push(name);
    }
    removed.extend(cgroup::sweep(run_dir)?);
    Ok(removed)
}

/// Nothing that a run makes outlives the reboot that may take its directory.
pub fn sweep_strays() -> Vec<Result<Vec<String>>> {
    Vec::new()
}
