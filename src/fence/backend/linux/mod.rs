//! Linux's fences, and what a run needs to know of the system around them.

pub mod cgroup;
mod hierarchy;
pub mod landlock;
pub mod mitigations;
pub mod namespaces;
mod observe;
pub mod overlayfs;
pub mod processes;
pub mod remedy;
pub mod runtime;
pub mod seccomp;
pub mod served;
mod storage;
pub mod subordinate;

use anyhow::{Context as _, Result};
use nix::mount::{MntFlags, umount2};

pub use observe::observe;
pub use processes::weigh_idle_processes;

use crate::Watch;
use crate::sys::scratch::RunDir;

/// Removes the run's containers, mounts and cgroups, and names them.
pub fn sweep(run_dir: &RunDir, watch: &dyn Watch) -> Result<Vec<String>> {
    let mut removed = served::end_processes(run_dir);
    removed.extend(runtime::sweep(run_dir, watch)?);
    for mount in hierarchy::mounts().iter().rev() {
        if mount.mount_point.starts_with(run_dir.path()) {
            let name = format!("mount {}", mount.mount_point.display());
            umount2(&mount.mount_point, MntFlags::MNT_DETACH).with_context(|| format!("cannot remove {name}"))?;
            removed.push(name);
        }
    }
    removed.extend(cgroup::sweep(run_dir)?);
    served::remove_files(run_dir)?;
    removed.extend(run_dir.annexes()?.iter().map(|annex| format!("directory {}", annex.display())));
    Ok(removed)
}

/// Nothing that a run makes outlives the reboot that may take its directory.
pub fn sweep_strays() -> Vec<Result<Vec<String>>> {
    Vec::new()
}
