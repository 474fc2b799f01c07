//! The `run` command that Docker and Podman both take.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use nix::sys::resource::{Resource, getrlimit};
use procfs::process::Process;
use serde_json::Value;

use super::super::cgroup;
use super::super::seccomp::RuntimeProfile;
use super::root::Root;
use super::tool::Tool;
use crate::fence::backend::context::Context;
use crate::fence::wire::Refusal;
use crate::record::RuntimeSetup;

pub const RUN: [&str; 6] = ["run", "--rm", "--interactive", "--network=none", "--log-driver=none", "--pull=never"];
const DEPARTURES: [&str; 2] = [
    "--network=none: it has only a loopback, and its start sets up no network",
    "--log-driver=none: the worker's replies are not written to disk between blocks",
];

/// Docker or Podman, ready to run containers.
pub struct Engine {
    pub tool: Tool,
    /// What its `info` command says.
    pub info: Value,
    /// The options of `run` that this machine needs, and those that the user asked for.
    pub options: Vec<OsString>,
    /// It has a departure for each option that changes a default.
    pub setup: RuntimeSetup,
}

impl Engine {
    pub fn new(context: &Context, tool: Tool, info: Value, mut setup: RuntimeSetup) -> Result<Self> {
        let mut options = Vec::new();
        if !may_raise_limits() {
            let limits = highest_limits()?;
            setup.departures.push(format!("{}: not even root may raise a limit here", limits.join(" ")));
            options.extend(limits);
        }
        if let Some(profile) = RuntimeProfile::asked_for(context)? {
            // A copy, since the user's file may be a pipe.
            let copy = context.run_dir.path().join(context.run_dir.fresh_name());
            std::fs::write(&copy, profile.text)?;
            options.push(format!("--security-opt=seccomp={}", copy.display()));
        }
        if let Some(quota) = cgroup::quota_asked_for(context) {
            options.push(format!("--cpu-period={}", quota.period.as_micros()));
            options.push(format!("--cpu-quota={}", quota.allowed.as_micros()));
        }
        Ok(Self { tool, info, options: options.into_iter().map(OsString::from).collect(), setup })
    }

    /// SELinux keeps a container from the host's files, and isoprof must not label those anew.
    pub fn leave_out_selinux(&mut self) {
        const OPTION: &str = "--security-opt=label=disable";
        self.setup.departures.push(format!("{OPTION}: SELinux would keep it from the host's files"));
        self.options.push(OPTION.into());
    }

    /// The command that runs a worker in `root`.
    pub fn run_command(&mut self, root: &Root) -> Result<Tool> {
        self.setup.departures.extend(DEPARTURES.map(str::to_owned));
        let mut run = self.tool.clone().with(RUN).with(&self.options);
        for bind in &root.binds {
            run = run.with([mount_option(&bind.path, &bind.path, bind.writable)?]);
        }
        Ok(run)
    }
}

/// Root may not where the machine is itself a container. An engine's default limits then make it fail.
fn may_raise_limits() -> bool {
    const CAP_SYS_RESOURCE: u64 = 1 << 24;
    let status = Process::myself().and_then(|process| process.status());
    let bounding_set = status.ok().and_then(|status| status.capbnd).unwrap_or(u64::MAX);
    let is_every_user = |map: String| map.split_whitespace().eq(["0", "0", "4294967295"]);
    let is_first_namespace = std::fs::read_to_string("/proc/self/uid_map").ok().is_none_or(is_every_user);
    bounding_set & CAP_SYS_RESOURCE != 0 && is_first_namespace
}

/// This process's hard limits, which are the nearest to an engine's defaults that can be had.
fn highest_limits() -> Result<[String; 2]> {
    let (_, open_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let (_, processes) = getrlimit(Resource::RLIMIT_NPROC)?;
    // podman lowers its own limit to the number of process ids.
    let process_ids = procfs::sys::kernel::pid_max()?.try_into()?;
    let processes = processes.min(process_ids);
    Ok([format!("--ulimit=nofile={open_files}:{open_files}"), format!("--ulimit=nproc={processes}:{processes}")])
}

pub fn mount_option(source: &Path, target: &Path, writable: bool) -> Result<String, Refusal> {
    let is_plain = |path: &Path| path.to_str().is_some_and(|path| !path.contains([',', '"', '\n']));
    if let Some(path) = [source, target].into_iter().find(|path| !is_plain(path)) {
        let reason = format!("the path {} cannot be written as a mount option", path.display());
        return Err(Refusal::unavailable(reason, "keep isoprof, TMPDIR and mounts at paths without commas or quotes"));
    }
    let access = if writable { "" } else { ",readonly" };
    Ok(format!("--mount=type=bind,source={},target={}{access}", source.display(), target.display()))
}
