//! Throwaway FreeBSD jails, for the `jail` fence and for a live `pkg install`.
//!
//! All that is made here lies in the run's directory, or carries the run's name and is noted in that directory
//! first. So [`sweep`] can undo a run from its directory alone, at whatever moment the run ended.

mod base;
mod blueprint;
mod conf;
mod dataset;
mod dirs;
mod etc;
mod golden;
mod host_files;
mod instance;
mod lzc;
mod mount;
mod nest;
mod parameter;
mod place;
mod process;
mod root;
mod sweep;
mod tool;
mod visit;

use anyhow::{Context, Result, ensure};

pub(crate) use blueprint::{Blueprint, Network};
pub(crate) use golden::Golden;
pub(crate) use instance::{Jail, leave_terminal};
pub(crate) use nest::{Link, Nest};
pub(crate) use process::{Process, processes};
pub(crate) use root::{Layout, Root};
pub(crate) use sweep::{sweep, sweep_strays};
pub(crate) use visit::{Visit, open_below};

use crate::Watch;
use crate::sys::scratch::RunDir;

/// Runs `work` with a run directory, then removes every jail, mount and file that it made.
pub(crate) fn with_scratch<T>(watch: &dyn Watch, work: impl FnOnce(&RunDir) -> Result<T>) -> Result<T> {
    const LEFT_BEHIND: &str = "something was left behind; run isoprof clean";
    ensure!(nix::unistd::geteuid().is_root(), "only root can create a jail; run isoprof as root");
    let run_dir = RunDir::create()?;
    let outcome = work(&run_dir);
    sweep(&run_dir, watch).context(LEFT_BEHIND)?;
    run_dir.remove().context(LEFT_BEHIND)?;
    outcome
}
