//! What is recorded of how a runtime was run.

use super::super::cgroup;
use super::root::FilesOn;
use crate::fence::backend::context::Context;
use crate::record::RuntimeSetup;

/// What holds for every runtime. Each adds its own departures.
pub fn begin(version: String, files: FilesOn) -> RuntimeSetup {
    let departure = "the system's programs and libraries are the host's, on bind mounts";
    RuntimeSetup {
        version,
        rootless: !nix::unistd::geteuid().is_root(),
        files: files.description().to_owned(),
        departures: Vec::from_iter((files != FilesOn::Parcel).then(|| departure.to_owned())),
        ..RuntimeSetup::default()
    }
}

/// As [`begin`], for a runtime that takes `--seccomp-profile` and `--cpu-quota`.
pub fn begin_with_options(context: &Context, version: String, files: FilesOn) -> RuntimeSetup {
    let mut setup = begin(version, files);
    if let Some(path) = &context.options.seccomp_profile {
        setup.departures.push(format!("it has the seccomp profile {}", path.display()));
    }
    if let Some(quota) = cgroup::quota_asked_for(context) {
        setup.departures.push(format!("it has a quota of {quota}"));
    }
    setup
}
