//! How a worker that a runtime started proves that it is contained.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::super::{cgroup, namespaces, remedy};
use super::root::{FilesOn, PROBES_DIR};
use crate::fence::backend::context::Context;
use crate::fence::backend::fence::Plans;
use crate::fence::backend::job::Files;
use crate::fence::backend::launch::{Launch, Launcher};
use crate::sys::scratch::RunDir;

pub use inside::enter;

/// A file in the run's directory which says that the run may have started a runtime.
const NOTE: &str = "runtimes";

/// What a contained worker must not find around it.
#[derive(Serialize, Deserialize)]
pub struct Outside {
    namespaces: namespaces::Identities,
    /// Set when the container must have a kernel of its own.
    kernel: Option<String>,
    /// A file of the host's. A job that is shown all files has none.
    file: Option<PathBuf>,
    /// The worker leaves its directory on the host for one in the container's root.
    works_in_own_root: bool,
}

impl Outside {
    /// Also notes, for the sweep, that a runtime is about to be used.
    pub fn survey(context: &Context, launcher: Launcher, files: FilesOn) -> Result<Self> {
        note_use(context.run_dir)?;
        let kernel = if launcher.has_own_kernel() { Some(kernel()?) } else { None };
        let file = (context.job.files == Files::Own).then(|| context.run_dir.marker());
        Ok(Self { namespaces: namespaces::current(), kernel, file, works_in_own_root: files == FilesOn::OwnRoot })
    }

    /// Marks the launch as a runtime's, and has the worker prove that it is contained.
    pub fn keep_out(&self, context: &Context, launch: &mut Launch, usual_remedy: &'static str) -> Result<Plans> {
        launch.launcher = if self.kernel.is_some() { Launcher::RuntimeWithKernel } else { Launcher::Runtime };
        launch.remedy = Some(remedy::unless_full(context.run_dir, usual_remedy));
        Plans::fenced(self)
    }
}

/// Must come before a runtime is used, so that the sweep looks for its containers.
pub fn note_use(run_dir: &RunDir) -> std::io::Result<()> {
    std::fs::write(run_dir.path().join(NOTE), "")?;
    cgroup::note_use(run_dir)
}

pub fn was_used(run_dir: &RunDir) -> bool {
    run_dir.path().join(NOTE).exists()
}

fn kernel() -> Result<String> {
    let name = nix::sys::utsname::uname()?;
    Ok(format!("{} {}", name.release().display(), name.version().display()))
}

mod inside {
    use std::path::Path;

    use anyhow::{Context, Result, ensure};

    use super::{Outside, PROBES_DIR, kernel, namespaces};
    use crate::fence::probe::workspace::Workspace;
    use crate::fence::wire::{Namespace, Plan, Proof};

    pub fn enter(plan: &Plan, _: &mut Workspace) -> Result<Proof> {
        let outside: Outside = plan.read()?;
        let mut proof = Proof::new();
        if let Some(hosts_kernel) = outside.kernel {
            let own_kernel = kernel()?;
            ensure!(own_kernel != hosts_kernel, "the worker is on the host's kernel");
            proof.push(format!("its kernel calls itself {own_kernel}"));
        } else {
            proof.push(namespaces::inside::prove_left(&outside.namespaces, &[Namespace::Mount, Namespace::Pid])?);
        }
        if let Some(file) = outside.file {
            ensure!(!file.try_exists()?, "the worker can see the host's file {}", file.display());
            proof.push("a file of the host's is out of sight".to_owned());
        }
        if outside.works_in_own_root {
            move_to_own_root().context("the worker cannot write in the container's root")?;
        }
        Ok(proof)
    }

    /// The directory is a fresh one, since a runtime without an overlay shows each container the same root.
    fn move_to_own_root() -> std::io::Result<()> {
        let dir = Path::new("/").join(PROBES_DIR).join(crate::sys::scratch::random_name(10));
        std::fs::create_dir(&dir)?;
        std::env::set_current_dir(dir)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fence::probe::workspace::Workspace;
    use crate::fence::wire::{Namespace, Plan};

    #[test]
    fn a_worker_on_the_host_cannot_prove_that_it_is_contained() {
        let elsewhere = || Namespace::ALL.map(|namespace| (namespace, "another".to_owned())).into();
        let proves = |namespaces, kernel, file| {
            let plan = Plan::of(&Outside { namespaces, kernel, file, works_in_own_root: false }).unwrap();
            enter(&plan, &mut Workspace::new(None)).is_ok()
        };
        assert!(proves(elsewhere(), None, None));
        assert!(!proves(namespaces::current(), None, None));
        assert!(!proves(elsewhere(), Some(kernel().unwrap()), None));
        assert!(!proves(elsewhere(), None, Some("/".into())));
    }
}
