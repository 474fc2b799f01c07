//! Throwaway FreeBSD jails, for the `jail` fence and for a live `pkg install`.
//!
//! All that is made here lies in the run's directory, or carries the run's name and is noted in that directory
//! first. So [`sweep`] can undo a run from its directory alone, at whatever moment the run ended.

mod base;
mod blueprint;
mod conf;
mod dataset;
mod etc;
mod host_files;
mod instance;
mod lzc;
mod mount;
mod parameter;
mod process;
mod root;
mod sweep;
mod tool;
mod visit;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

pub(crate) use blueprint::{Blueprint, Network};
pub(crate) use instance::{Jail, leave_terminal};

pub(crate) use process::{Process, processes};
pub(crate) use root::{Layout, Root};
pub(crate) use sweep::{sweep, sweep_strays};
pub(crate) use visit::{Visit, open_below};

use crate::sys::scratch::RunDir;
use mount::Access;

/// The part of a run's directory that belongs to this module.
const AREA: &str = "jails";

/// Runs `work` with a run directory, then removes every jail, mount and file that it made.
pub(crate) fn with_scratch<T>(work: impl FnOnce(&RunDir) -> Result<T>) -> Result<T> {
    ensure!(nix::unistd::geteuid().is_root(), "only root can create a jail; run isoprof as root");
    let run_dir = RunDir::create()?;
    let outcome = work(&run_dir);
    sweep(&run_dir).and_then(|_| run_dir.remove()).context("something was left behind; run isoprof clean")?;
    outcome
}

/// A fresh directory that [`sweep`] will look into. Its name is the run's and a few letters more.
fn new_place(run_dir: &RunDir) -> Result<Place> {
    let name = run_dir.fresh_name();
    let path = run_dir.path().join(AREA).join(&name);
    fs::create_dir_all(&path).with_context(|| format!("cannot make {}", path.display()))?;
    Ok(Place { name, path })
}

/// Holds one jail's root, and the notes on what was made for it elsewhere under the same name.
#[derive(Clone)]
struct Place {
    name: String,
    path: PathBuf,
}
