//! Outside: the command with which bubblewrap holds a service.

use std::path::Path;

use anyhow::Result;

use super::blueprint::HOSTNAME;
use super::layer::{HIDDEN, READ_ONLY};
use super::privileges::CAPABILITIES;
use crate::fence::backend::context::Context;
use crate::fence::backend::os::runtime::root::{FilesOn, Root};
use crate::fence::backend::os::runtime::tool::Tool;
use crate::fence::backend::os::runtime::{bubblewrap, contained, setup};
use crate::fence::hosting::messages::Process;
use crate::fence::hosting::workload::Workload;
use crate::record::RuntimeSetup;

/// The network is left out, since the keeper has made one.
const NAMESPACES: [&str; 4] = ["--unshare-ipc", "--unshare-pid", "--unshare-uts", "--unshare-cgroup-try"];

pub struct Bubblewrap {
    bwrap: Tool,
    pub setup: RuntimeSetup,
}

impl Bubblewrap {
    /// A parcel's root is to be mounted at `root`.
    pub fn prepare(context: &Context, workload: &Workload, files: FilesOn, root: &Path) -> Result<Self> {
        let bwrap = Tool::find("bwrap", "bubblewrap")?;
        let setup = setup::begin(bwrap.version(context)?, files);
        contained::note_use(context.run_dir)?;
        let mut bwrap = bwrap.with(NAMESPACES);
        match workload.parcel() {
            None => bwrap = bubblewrap::showing(bwrap, &Root::plan(context)?),
            Some(parcel) => {
                bwrap = bwrap.with_option("--bind", root).with(["/"]).with_option("--hostname", HOSTNAME);
                // Under root it would leave the service every capability.
                if parcel.user.uid == 0 {
                    bwrap = bwrap.with_option("--cap-drop", "ALL");
                    bwrap = bwrap.with(CAPABILITIES.iter().flat_map(|kept| ["--cap-add".to_owned(), kept.to_string()]));
                }
            }
        }
        bwrap = bwrap.with(["--proc", "/proc", "--dev", "/dev"]);
        if workload.parcel().is_some() {
            bwrap = guard_the_kernel(bwrap);
        }
        Ok(Self { bwrap, setup })
    }

    /// The process that starts `service`. A parcel's variables are given as options, so that they cannot steer bwrap.
    pub fn around(&self, service: Process) -> Process {
        let mut bwrap = self.bwrap.clone().with_option("--chdir", &service.cwd);
        for (name, value) in &service.environment {
            bwrap = bwrap.with(["--setenv"]).with([name, value]);
        }
        let argv = bwrap.with(["--"]).with(&service.argv).words;
        Process { argv, environment: Vec::new(), cwd: "/".into(), ..service }
    }
}

/// bubblewrap expects a plain user, and leaves the kernel's settings open to a service that is root.
fn guard_the_kernel(mut bwrap: Tool) -> Tool {
    let in_proc = |places: &'static [&str]| {
        places.iter().map(|place| Path::new("/").join(place)).filter(|path| path.starts_with("/proc") && path.exists())
    };
    for path in in_proc(&READ_ONLY) {
        bwrap = bwrap.with(["--ro-bind"]).with([&path, &path]);
    }
    for path in in_proc(&HIDDEN) {
        let cover: &[&str] = if path.is_dir() { &["--tmpfs"] } else { &["--ro-bind", "/dev/null"] };
        bwrap = bwrap.with(cover).with([path]);
    }
    bwrap
}
