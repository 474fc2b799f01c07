//! Outside: the commands with which Podman and Docker hold a service. Both run it detached, as people do.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use anyhow::Result;

use super::blueprint::{CONTAINER_FILE, HOSTNAME, Noted};
use crate::Watch;
use crate::fence::backend::context::Context;
use crate::fence::backend::os::runtime::engine::{Engine, mount_option};
use crate::fence::backend::os::runtime::root::{FilesOn, Root};
use crate::fence::backend::os::runtime::tool::Tool;
use crate::fence::backend::os::runtime::{docker, podman};
use crate::fence::hosting::messages::Process;
use crate::fence::hosting::workload::Workload;
use crate::fence::wire::{QUOTED_BYTES, Refusal, quote};
use crate::record::RuntimeSetup;

const RUN: [&str; 5] = ["run", "--detach", "--network=none", "--pull=never", "--log-opt=max-size=1m"];
const DEPARTURES: [&str; 2] = [
    "--network=none: isoprof attaches its own network path while the container starts, and publishes no port",
    "its output goes to a log file of at most 1 MB",
];

pub struct Containers {
    tool: Tool,
    run: Tool,
    /// The words that name the root, which come last.
    root: Vec<OsString>,
    pub noted: Noted,
    pub setup: RuntimeSetup,
    pub seccomp_profile: Option<PathBuf>,
}

impl Containers {
    pub fn of_podman(context: &Context, workload: &Workload, files: FilesOn) -> Result<Self> {
        let mut engine = podman::open(context, files)?;
        let seccomp_profile =
            podman::seccomp_profile(&engine.info).filter(|_| context.options.seccomp_profile.is_none());
        engine.options.extend(["--log-driver=k8s-file", "--http-proxy=false"].map(OsString::from));
        if workload.parcel().is_some() {
            // Otherwise it shows the container the host's names, and on some systems its subscription keys.
            engine.tool = engine.tool.with(["--default-mounts-file=/dev/null"]);
            engine.options.push("--no-hosts".into());
        }
        let mut root = lay_out(context, workload, &mut engine)?.into_os_string();
        root.push(":O");
        Ok(Self { seccomp_profile, ..Self::new(engine, vec!["--rootfs".into(), root], Noted::Pid) })
    }

    pub fn of_docker(context: &Context, workload: &Workload, files: FilesOn) -> Result<Self> {
        let (mut engine, address) = docker::open(context, |_| files)?;
        if !nix::unistd::geteuid().is_root() || engine.setup.rootless {
            let reason = "reaching into a Docker container's network needs root, and a daemon that runs as root";
            return Err(Refusal::unavailable(reason, "run as root, or measure podman").into());
        }
        // The client's own configuration would hand its proxies and their passwords to the container.
        engine.tool = engine.tool.with_option("--host", address).with_option("--config", context.run_dir.served());
        engine.options.extend(["--log-driver=json-file", "--dns=127.0.0.1", "--dns-search=."].map(OsString::from));
        engine.setup.departures.push("dockerd is shared, so its time and memory are not counted".to_owned());
        let root = lay_out(context, workload, &mut engine)?;
        let image = docker::import(context, &engine.tool, &root)?;
        Ok(Self::new(engine, vec![image.into()], Noted::Id))
    }

    fn new(Engine { tool, options, mut setup, .. }: Engine, root: Vec<OsString>, noted: Noted) -> Self {
        setup.departures.extend(DEPARTURES.map(str::to_owned));
        let run = tool.clone().with(RUN).with(options);
        Self { tool, run, root, noted, setup, seccomp_profile: None }
    }

    /// The process that starts `service` as the container `name`.
    pub fn around(&self, service: Process, dir: &Path, name: &str) -> Result<Process> {
        let note_option = match self.noted {
            Noted::Pid => "--pidfile",
            Noted::Id => "--cidfile",
        };
        let mut run = self.run.clone().with_option("--name", name).with_option(note_option, dir.join(CONTAINER_FILE));
        // A file keeps the values out of the process table. It cannot hold a line break.
        let mut lines = String::new();
        for (name, value) in service.whole_environment() {
            let variable = format!("{}={}", name.display(), value.display());
            if variable.contains(['\n', '\r']) {
                run = run.with([format!("--env={variable}")]);
            } else {
                lines += &format!("{variable}\n");
            }
        }
        let file = dir.join("environment");
        fs::write(&file, lines)?;
        run = run.with_option("--env-file", file).with_option("--workdir", &service.cwd);
        let run = run.with(&self.root).with(&service.argv);
        let environment = run.environment.into_iter().map(|(name, value)| (name.into(), value)).collect();
        Ok(Process { argv: run.words, environment, has_clean_environment: false, cwd: dir.to_owned() })
    }

    pub fn last_output(&self, watch: &dyn Watch, name: &str) -> Option<String> {
        let log = self.tool.help(watch, &["logs", "--tail=10", name])?;
        Some(quote(&log.as_bytes()[log.len().saturating_sub(QUOTED_BYTES)..]))
    }

    /// Of a container that has ended.
    pub fn exit_status(&self, watch: &dyn Watch, name: &str) -> Option<ExitStatus> {
        let code: u8 = self.tool.tidy(watch, &["wait", name]).ok()?.parse().ok()?;
        Some(ExitStatus::from_raw(i32::from(code) << 8))
    }

    pub fn remove(&self, watch: &dyn Watch, name: &str) -> Result<()> {
        self.tool.tidy(watch, &["rm", "--force", name]).map(drop)
    }
}

/// Adds the options that show the service its files, and returns its root directory.
fn lay_out(context: &Context, workload: &Workload, engine: &mut Engine) -> Result<PathBuf> {
    let Some(parcel) = workload.parcel() else {
        let root = Root::plan(context)?;
        for bind in &root.binds {
            engine.options.push(mount_option(&bind.path, &bind.path, bind.writable)?.into());
        }
        return root.lay_out(context);
    };
    let mut options = vec![format!("--user={}:{}", parcel.user.uid, parcel.user.gid), format!("--hostname={HOSTNAME}")];
    options.extend(parcel.user.groups.iter().map(|group| format!("--group-add={group}")));
    options.push("--sysctl=net.ipv4.ip_unprivileged_port_start=0".to_owned());
    // Only a cgroup would stand between a device that it made and the host's disk, and not every machine has one.
    options.push("--cap-drop=MKNOD".to_owned());
    engine.setup.departures.push("it may not make devices, and any of its users may listen on any port".to_owned());
    for mount in &parcel.mounts {
        options.push(mount_option(&mount.from, &mount.to, mount.writable)?);
    }
    engine.options.extend(options.into_iter().map(OsString::from));
    Ok(parcel.dir.clone())
}
