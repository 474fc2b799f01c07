//! Inside: what is in force around a worker, as /proc tells it.

use std::fs;
use std::os::unix::fs::MetadataExt;

use procfs::process::Process;

use super::hierarchy::{self, Place};
use super::namespaces;
use crate::fence::backend::rlimits;
use crate::fence::probe::workspace::Workspace;
use crate::fence::wire::{Fact, Facts, Observation};

pub fn observe(workspace: &Workspace) -> Observation {
    let mut facts = status_facts();
    for (namespace, identity) in namespaces::current() {
        facts.set(Fact::Namespace(namespace), identity);
    }
    rlimits::observe(&mut facts);
    facts.set(Fact::FileSystem, hierarchy::file_system(workspace.dir()));
    facts.set(Fact::Cgroup, cpu_cgroup());
    facts.set(Fact::SecurityLabel, read("/proc/self/attr/current"));
    if let Ok(root) = fs::metadata("/") {
        facts.set(Fact::RootDirectory, format!("device {} inode {}", root.dev(), root.ino()));
    }

    let memory_limit = Place::of("memory").and_then(|place| place.memory_limit());
    facts.set(Fact::MemoryLimit, memory_limit.map(|bytes| format!("{bytes} bytes")));
    let quota = Place::of("cpu").and_then(|place| place.quota());
    facts.set(Fact::CpuQuota, quota.map(|quota| quota.to_string()));

    let mut cpus = None;
    if let Ok(status) = Process::myself().and_then(|process| process.status()) {
        if status.tracerpid != 0 {
            facts.set(Fact::Traced, Fact::ON.to_owned());
        }
        cpus = status.cpus_allowed_list.as_deref().map(each_cpu);
    }
    Observation { facts, boot: read("/proc/sys/kernel/random/boot_id"), quota, cpus }
}

fn read(path: &str) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    Some(text.trim_matches(['\0', '\n']).to_owned())
}

fn status_facts() -> Facts {
    let mut facts = Facts::default();
    for line in read("/proc/self/status").unwrap_or_default().lines() {
        let Some((key, value)) = line.split_once(':') else { continue };
        let fact = match key {
            // Linux before 5.9 has only the mode. The count of filters comes after it, and replaces it.
            "Seccomp" | "Seccomp_filters" => Fact::SeccompFilters,
            "NoNewPrivs" => Fact::NoNewPrivileges,
            "CapEff" => Fact::Capabilities,
            "Speculation_Store_Bypass" => Fact::StoreBypass,
            "SpeculationIndirectBranch" => Fact::IndirectBranch,
            _ => continue,
        };
        facts.set(fact, value.trim().to_owned());
    }
    facts
}

fn each_cpu(ranges: &[(u32, u32)]) -> Vec<usize> {
    ranges.iter().flat_map(|&(first, last)| first as usize..=last as usize).collect()
}

fn cpu_cgroup() -> Option<String> {
    let groups = Process::myself().ok()?.cgroups().ok()?.0;
    let v1 = groups.iter().find(|group| group.controllers.iter().any(|name| name == "cpu"));
    let group = v1.or(groups.last())?;
    Some(group.pathname.clone())
}
