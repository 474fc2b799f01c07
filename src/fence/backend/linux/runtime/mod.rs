//! Fences raised by another program. Each keeps its own default confinement, and pulls no image: the container's
//! root is made of the host's own directories.

pub mod bubblewrap;
pub mod docker;
pub mod oci;
pub mod podman;
mod root;
mod tool;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use super::{Step, cgroup, namespaces, processes};
use crate::fence::backend::fence::{Context, Launch, Launcher};
use crate::sys::scratch::RunDir;

/// The setting that names a runtime's profile, for `--explain` to raise alone.
pub const SECCOMP_PROFILE: &str = "seccomp profile";
/// A file in the run's directory which says that the run may have started a runtime.
const NOTE: &str = "runtimes";
/// The beginnings of the names under which the runtimes' processes run.
const PROCESS_NAMES: [&str; 8] = ["bwrap", "runc", "crun", "runsc", "exe", "podman", "conmon", "docker"];

/// What a contained worker must not find around it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outside {
    namespaces: BTreeMap<String, String>,
    /// Set when the container must have a kernel of its own.
    kernel: Option<String>,
    /// A file of the host's. The user's command is shown all files, so it has none.
    file: Option<PathBuf>,
}

fn kernel() -> Result<String> {
    let name = nix::sys::utsname::uname()?;
    Ok(format!("{} {}", name.release().display(), name.version().display()))
}

impl Outside {
    /// Also notes, for `sweep`, that a runtime is about to be used.
    fn survey(context: &Context, launcher: Launcher) -> Result<Self> {
        std::fs::write(context.run_dir.path().join(NOTE), "")?;
        cgroup::note_use(context.run_dir)?;
        Ok(Self {
            namespaces: namespaces::current(),
            kernel: (launcher == Launcher::Sandbox).then(kernel).transpose()?,
            file: (!context.times_a_command()).then(|| context.run_dir.marker()),
        })
    }

    /// Has the worker prove that it is contained.
    fn keep_out(&self, launch: &mut Launch, remedy: &'static str) {
        launch.launcher = if self.kernel.is_some() { Launcher::Sandbox } else { Launcher::Runtime };
        launch.remedy = Some(remedy);
        launch.steps.push(Step::Contained(self.clone()));
    }

    pub fn prove_out_of_reach(self) -> Result<Vec<String>> {
        let mut proof = vec![match self.kernel {
            None => namespaces::prove_left(&self.namespaces, &["mnt", "pid"])?,
            Some(host) => {
                ensure!(kernel()? != host, "the worker is on the host's kernel");
                format!("its kernel calls itself {}", kernel()?)
            }
        }];
        if let Some(file) = self.file {
            ensure!(!file.try_exists()?, "the worker can see the host's file {}", file.display());
            proof.push("a file of the host's is out of sight".to_owned());
        }
        Ok(proof)
    }
}

pub fn sweep(run_dir: &RunDir) -> Result<Vec<String>> {
    if !run_dir.path().join(NOTE).exists() {
        return Ok(Vec::new());
    }
    // A runtime whose worker has left takes its container down by itself, and does that best.
    let mut removed = end_processes(run_dir, Duration::from_secs(10));
    removed.extend(oci::sweep(run_dir)?);
    removed.extend(podman::sweep(run_dir)?);
    removed.extend(docker::sweep(run_dir)?);
    removed.extend(end_processes(run_dir, Duration::from_secs(2)));
    Ok(removed)
}

/// Waits for the runtimes' processes that carry the run's name, and ends those that outstay `grace`.
fn end_processes(run_dir: &RunDir, grace: Duration) -> Vec<String> {
    let began = Instant::now();
    loop {
        let mut ours = processes::running();
        ours.retain(|p| {
            PROCESS_NAMES.iter().any(|name| p.name.starts_with(name)) && p.command_line.contains(run_dir.name())
        });
        if ours.is_empty() || began.elapsed() > grace {
            ours.retain(|process| kill(Pid::from_raw(process.pid), Signal::SIGKILL).is_ok());
            return ours.iter().map(|process| format!("process {} ({})", process.pid, process.name)).collect();
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_on_the_host_cannot_prove_that_it_is_contained() {
        let elsewhere = || ["mnt", "pid", "net"].map(|name| (name.to_owned(), "another".to_owned())).into();
        let proves = |namespaces, kernel, file| Outside { namespaces, kernel, file }.prove_out_of_reach().is_ok();
        assert!(proves(elsewhere(), None, None));
        assert!(!proves(namespaces::current(), None, None));
        assert!(!proves(elsewhere(), Some(kernel().unwrap()), None));
        assert!(!proves(elsewhere(), None, Some("/".into())));
    }
}
