//! Removing what a run made. A run that ends and `isoprof clean` take the same path.

use anyhow::Result;

use super::{os, survivors};
use crate::Watch;
use crate::sys::scratch::RunDir;

/// Removes all that the run made, and names it. On an error the directory stays, so that `clean` can try again.
pub fn remove(run_dir: RunDir, watch: &dyn Watch) -> Result<Vec<String>> {
    // First, so that the command has tidied up before its container is removed.
    let ended = survivors::sweep(&run_dir);
    let swept = os::sweep(&run_dir, watch)?;
    let mut removed = [ended?, swept].concat();
    removed.push(format!("directory {}", run_dir.path().display()));
    run_dir.remove()?;
    Ok(removed)
}

/// Removes what this user's killed runs left, with one outcome for each run.
pub fn clean() -> Result<Vec<Result<Vec<String>>>> {
    let mut outcomes = Vec::new();
    for run_dir in RunDir::abandoned()? {
        outcomes.push(remove(run_dir, &()));
    }
    outcomes.extend(os::sweep_strays());
    Ok(outcomes)
}
