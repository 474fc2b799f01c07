//! Outside: the bundles with which runc, crun and gVisor hold a service.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use anyhow::{Context as _, Result};
use nix::sys::resource::{Resource, getrlimit};
use serde_json::{Value, json};

use super::blueprint::{CONTAINER_FILE, HOSTNAME, ROOT};
use super::privileges::CAPABILITIES;
use crate::Watch;
use crate::fence::backend::context::Context;
use crate::fence::backend::os::runtime::contained;
use crate::fence::backend::os::runtime::oci::{self, CONFIG, Configured, Runtime};
use crate::fence::backend::os::runtime::root::FilesOn;
use crate::fence::backend::os::runtime::tool::Tool;
use crate::fence::hosting::messages::Process;
use crate::fence::hosting::workload::Workload;
use crate::fence::wire::Refusal;
use crate::record::RuntimeSetup;

const DEPARTURES: [&str; 3] = [
    "it has Podman's default capabilities, and the caller's limit on open files",
    "it joins a network namespace that isoprof made",
    "--detach: the runtime leaves once the service has started, as it does under an engine",
];

pub struct Bundles {
    tool: Tool,
    config: Value,
    pub setup: RuntimeSetup,
    pub has_own_kernel: bool,
}

impl Bundles {
    pub fn prepare(context: &Context, runtime: &Runtime, workload: &Workload, files: FilesOn) -> Result<Self> {
        let Configured { tool, mut config, mut setup, quota, .. } = runtime.configure(context, files, false)?;
        let has_own_kernel = runtime.has_own_kernel();
        if setup.rootless && (has_own_kernel || quota.is_some()) {
            let what = if has_own_kernel { "gVisor's network" } else { "a runtime's quota on a service" };
            return Err(Refusal::unavailable(format!("{what} needs root"), "run as root").into());
        }
        contained::note_use(context.run_dir)?;
        setup.departures.extend(DEPARTURES.map(str::to_owned));
        match workload.parcel() {
            None => oci::show_the_hosts_files(context, &mut config)?,
            Some(parcel) => {
                let user = &parcel.user;
                // A namespace with one id cannot be given any further group, not even the user's own.
                let groups: Vec<_> = user.groups.iter().filter(|&&group| group != user.gid).collect();
                config["root"] = json!({ "path": ROOT, "readonly": false });
                config["hostname"] = HOSTNAME.into();
                config["process"]["user"] = json!({ "uid": user.uid, "gid": user.gid, "additionalGids": groups });
            }
        }
        let names = CAPABILITIES.map(|capability| capability.to_string());
        config["process"]["capabilities"] = json!({ "bounding": names, "effective": names, "permitted": names });
        let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
        config["process"]["rlimits"] = json!([{ "type": "RLIMIT_NOFILE", "soft": soft, "hard": hard }]);
        config["process"]["terminal"] = false.into();
        let namespaces = config["linux"]["namespaces"].as_array_mut().context("its spec has no namespaces")?;
        namespaces.retain(|namespace| namespace["type"] != "network");
        namespaces.push(json!({ "type": "network", "path": "/proc/self/ns/net" }));
        if setup.rootless {
            fit_a_user_namespace(&mut config);
            setup.departures.push("it runs in a user namespace that isoprof made, and has no cgroup".to_owned());
        }
        Ok(Self { tool, config, setup, has_own_kernel })
    }

    /// Writes a bundle in `dir`, and returns the process that starts `service` as the container `name`.
    pub fn around(&self, service: Process, dir: &Path, name: &str) -> Result<Process> {
        let mut config = self.config.clone();
        let variable = |(name, value): (OsString, OsString)| format!("{}={}", name.display(), value.display());
        config["process"]["args"] = service.argv.iter().map(|word| word.to_string_lossy()).collect();
        config["process"]["env"] = service.whole_environment().into_iter().map(variable).collect();
        config["process"]["cwd"] = service.cwd.to_string_lossy().into();
        fs::write(dir.join(CONFIG), config.to_string())?;
        let run = self.tool.clone().with(["run", "--detach"]).with_option("--bundle", dir);
        let argv = run.with_option("--pid-file", dir.join(CONTAINER_FILE)).with([name]).words;
        Ok(Process { argv, environment: Vec::new(), has_clean_environment: false, cwd: dir.to_owned() })
    }

    pub fn remove(&self, watch: &dyn Watch, name: &str) -> Result<()> {
        self.tool.tidy(watch, &["delete", "--force", name]).map(drop)
    }
}

/// Leaves out what needs the host's root, or a group that the namespace may lack.
fn fit_a_user_namespace(config: &mut Value) {
    if let Some(linux) = config["linux"].as_object_mut() {
        linux.remove("resources");
    }
    let Some(mounts) = config["mounts"].as_array_mut() else { return };
    mounts.retain(|mount| mount["type"] != "cgroup");
    for options in mounts.iter_mut().filter_map(|mount| mount.get_mut("options")?.as_array_mut()) {
        options.retain(|option| option != "gid=5");
    }
}
