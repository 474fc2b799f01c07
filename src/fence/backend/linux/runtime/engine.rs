//! The `run` command that Docker and Podman both take.

use anyhow::Result;
use nix::sys::resource::{Resource, getrlimit};
use procfs::process::Process;

use super::super::cgroup;
use super::super::seccomp::RuntimeProfile;
use super::root::{Bind, Root};
use super::tool::Tool;
use crate::fence::backend::context::Context;
use crate::fence::wire::Refusal;
use crate::record::RuntimeSetup;

pub const RUN: [&str; 6] = ["run", "--rm", "--interactive", "--network=none", "--log-driver=none", "--pull=never"];
const DEPARTURES: [&str; 2] = [
    "--network=none: it has only a loopback, and its start sets up no network",
    "--log-driver=none: the worker's replies are not written to disk between blocks",
];

/// Notes in `setup` each option that changes a default.
pub fn run_command(context: &Context, engine: Tool, root: &Root, setup: &mut RuntimeSetup) -> Result<Tool> {
    let mut run = engine.with(RUN);
    setup.departures.extend(DEPARTURES.map(str::to_owned));
    if !may_raise_limits() {
        let limits = highest_limits()?;
        setup.departures.push(format!("{}: not even root may raise a limit here", limits.join(" ")));
        run = run.with(limits);
    }
    if let Some(profile) = RuntimeProfile::asked_for(context)? {
        // A copy, since the user's file may be a pipe.
        let copy = context.run_dir.path().join(context.run_dir.fresh_name());
        std::fs::write(&copy, profile.text)?;
        run = run.with([format!("--security-opt=seccomp={}", copy.display())]);
    }
    if let Some(quota) = cgroup::quota_asked_for(context) {
        run = run.with_option("--cpu-period", quota.period.as_micros().to_string());
        run = run.with_option("--cpu-quota", quota.allowed.as_micros().to_string());
    }
    for bind in &root.binds {
        run = run.with([mount_option(bind)?]);
    }
    Ok(run)
}

/// SELinux keeps a container from the host's files, and isoprof must not label those anew.
pub fn without_selinux(run: Tool, setup: &mut RuntimeSetup) -> Tool {
    const OPTION: &str = "--security-opt=label=disable";
    setup.departures.push(format!("{OPTION}: SELinux would keep it from the host's files"));
    run.with([OPTION])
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

fn mount_option(bind: &Bind) -> Result<String, Refusal> {
    let plain_path = bind.path.to_str().filter(|path| !path.contains([',', '"', '\n']));
    let Some(path) = plain_path else {
        let reason = format!("the path {} cannot be written as a mount option", bind.path.display());
        return Err(Refusal::unavailable(reason, "keep isoprof and TMPDIR at paths without commas or quotes"));
    };
    let access = if bind.writable { "" } else { ",readonly" };
    Ok(format!("--mount=type=bind,source={path},target={path}{access}"))
}
