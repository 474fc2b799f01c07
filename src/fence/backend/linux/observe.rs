//! What is in force around a worker, as /proc tells it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::hierarchy::{self, Place};
use super::namespaces;
use crate::fence::probe::workspace::Workspace;
use crate::fence::wire::message::Observation;

pub const SECCOMP: &str = "seccomp filters";
pub const STORE_BYPASS: &str = "store bypass speculation";
pub const INDIRECT_BRANCH: &str = "indirect branch speculation";
pub const FILE_SYSTEM: &str = "file system";
pub const CGROUP: &str = "cgroup";
pub const SECURITY_LABEL: &str = "security label";
pub const MEMORY_LIMIT: &str = "memory limit";
pub const TRACED: &str = "traced";
pub const NAMESPACE: &str = " namespace";

/// Lines of /proc/self/status, and their names as facts. Linux before 5.9 has only the first.
const STATUS: [(&str, &str); 6] = [
    ("Seccomp", SECCOMP),
    ("Seccomp_filters", SECCOMP),
    ("NoNewPrivs", "no new privileges"),
    ("CapEff", "capabilities"),
    ("Speculation_Store_Bypass", STORE_BYPASS),
    ("SpeculationIndirectBranch", INDIRECT_BRANCH),
];

pub fn observe(workspace: &Workspace) -> Observation {
    let read = |path| fs::read_to_string(path).ok().map(|text| text.trim_matches(['\0', '\n']).to_owned());
    let mut facts: BTreeMap<_, _> =
        namespaces::current().into_iter().map(|(name, id)| (name + NAMESPACE, id)).collect();
    for (key, value) in read("/proc/self/status").unwrap_or_default().lines().filter_map(|line| line.split_once(':')) {
        let known = STATUS.iter().find(|(line, _)| *line == key);
        facts.extend(known.map(|(_, name)| ((*name).to_owned(), value.trim().to_owned())));
    }
    let status = procfs::process::Process::myself().and_then(|process| process.status()).ok();
    let is_traced = status.as_ref().is_some_and(|status| status.tracerpid != 0);
    let cpus = status.and_then(|status| status.cpus_allowed_list);
    let cpus = cpus.map(|ranges| ranges.into_iter().flat_map(|(first, last)| first as usize..=last as usize).collect());
    let memory_limit = Place::of("memory").and_then(|place| place.memory_limit());
    let place = Place::of("cpu");
    let quota = place.as_ref().and_then(Place::quota);
    let dir = workspace.command.as_ref().map_or(Path::new("."), |command| &command.cwd);
    let others = [
        (FILE_SYSTEM, file_system(dir)),
        (CGROUP, cpu_cgroup()),
        (SECURITY_LABEL, read("/proc/self/attr/current")),
        (TRACED, is_traced.then(|| "yes".to_owned())),
        (MEMORY_LIMIT, memory_limit.map(|bytes| format!("{bytes} bytes"))),
        ("cpu quota", quota.map(|quota| quota.to_string())),
        ("root directory", fs::metadata("/").ok().map(|root| format!("device {} inode {}", root.dev(), root.ino()))),
    ];
    facts.extend(others.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
    Observation { facts, boot: read("/proc/sys/kernel/random/boot_id"), quota, cpus }
}

/// The type of the innermost mount that holds `dir`.
fn file_system(dir: &Path) -> Option<String> {
    let dir = dir.canonicalize().ok()?;
    let holding = hierarchy::mounts().into_iter().filter(|mount| dir.starts_with(&mount.mount_point));
    holding.max_by_key(|mount| mount.mount_point.as_os_str().len()).map(|mount| mount.fs_type)
}

fn cpu_cgroup() -> Option<String> {
    let groups = procfs::process::Process::myself().ok()?.cgroups().ok()?.0;
    let v1 = groups.iter().find(|group| group.controllers.iter().any(|name| name == "cpu"));
    v1.or(groups.last()).map(|group| group.pathname.clone())
}
