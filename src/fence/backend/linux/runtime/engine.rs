//! The `run` command that Docker and Podman both take.

use anyhow::Result;
use nix::sys::resource::{Resource, getrlimit};

use super::root::{Bind, Root};
use super::tool::Tool;
use crate::fence::wire::Refusal;

/// With no log driver, the worker's replies are not written to disk between blocks.
pub const RUN: [&str; 6] = ["run", "--rm", "--interactive", "--network=none", "--log-driver=none", "--pull=never"];

pub fn run_command(engine: Tool, root: &Root) -> Result<Tool> {
    let mut run = engine.with(RUN).with(limits()?);
    for bind in &root.binds {
        run = run.with([mount_option(bind)?]);
    }
    Ok(run)
}

/// This process's own limits. The engines' defaults are higher, and fail where they may not be raised.
fn limits() -> Result<[String; 2]> {
    let (open_files, most_open_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let (processes, _) = getrlimit(Resource::RLIMIT_NPROC)?;
    // podman lowers its own limit to the number of process ids.
    let process_ids = procfs::sys::kernel::pid_max()?.try_into()?;
    let processes = processes.min(process_ids);
    Ok([format!("--ulimit=nofile={open_files}:{most_open_files}"), format!("--ulimit=nproc={processes}:{processes}")])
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
