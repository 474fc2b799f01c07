//! What `--explain` looks for inside a fence, and what a user can do about each.

use super::{cgroup, landlock, mitigations, namespaces, observe, overlayfs, runtime, seccomp};
use crate::fence::apportion::Joins;
use crate::fence::explain::Layer;

pub(in crate::fence) const LAYERS: &[Layer] = &[
    Layer {
        name: "namespaces",
        seen: |_, inspection, _| inspection.shape.differences.iter().any(|d| d.what.ends_with(observe::NAMESPACE)),
        alone: Ok(&namespaces::KIND),
        change: "share the host's namespace where it matters, as with --network host",
        price: "the program can then see and reach that part of the host",
        ..Layer::USUAL
    },
    Layer {
        name: "seccomp",
        seen: |_, inspection, options| {
            let profile = inspection.shape.settings.get(runtime::SECCOMP_PROFILE).map(std::path::PathBuf::from);
            options.seccomp_profile = profile.filter(|path| path.is_file()).or(options.seccomp_profile.take());
            inspection.inside(observe::SECCOMP).is_some()
        },
        alone: Ok(&seccomp::WITHOUT_MITIGATIONS),
        stand_in: |stack, options| {
            stack.has_launcher().then(|| match &options.seccomp_profile {
                Some(path) => format!("{} as isoprof compiles it, into a list and not a tree", path.display()),
                None => "isoprof's small built-in filter; name the fence's own with --seccomp-profile".to_owned(),
            })
        },
        change: "make fewer system calls, allow the hot ones without reading their arguments, \
                 or run with --security-opt seccomp=unconfined",
        price: "with no filter, every system call of the kernel is open to attack from inside",
        ..Layer::USUAL
    },
    Layer {
        name: "mitigations",
        seen: |_, inspection, _| {
            inspection.inside(observe::STORE_BYPASS).or(inspection.inside(observe::INDIRECT_BRANCH)).is_some()
        },
        alone: Ok(&mitigations::KIND),
        change: "add SECCOMP_FILTER_FLAG_SPEC_ALLOW to the profile's flags, or boot with \
                 spec_store_bypass_disable=prctl spectre_v2_user=prctl",
        price: "untrusted code in the process, such as a script, or on a sibling thread, may read its memory",
        ..Layer::USUAL
    },
    Layer {
        name: "overlayfs",
        seen: |_, inspection, _| inspection.inside(observe::FILE_SYSTEM) == Some("overlay"),
        alone: Ok(&overlayfs::KIND),
        change: "keep busy files on a volume, a bind mount or a tmpfs",
        price: "what is written to a volume or bind mount outlives the container",
        ..Layer::USUAL
    },
    Layer {
        name: "landlock",
        seen: |stack, _, _| stack.holds("landlock"),
        alone: Ok(&landlock::KIND),
        change: "put each rule on the directory nearest its files, and keep files open",
        price: "none: a nearer rule allows less",
        ..Layer::USUAL
    },
    Layer {
        name: "cgroup",
        seen: |_, inspection, _| inspection.throttle.is_none() && inspection.differs(observe::CGROUP),
        alone: Ok(&cgroup::KIND),
        change: "nest cgroups less deeply, or run with --cgroups=disabled",
        price: "the program's memory and processes are then neither counted nor limited",
        ..Layer::USUAL
    },
    Layer {
        name: "quota",
        seen: |_, inspection, options| {
            options.cpu_quota_pct = inspection.throttle.map(|quota| quota.percent());
            inspection.throttle.is_some()
        },
        alone: Ok(&cgroup::KIND),
        joins: Joins::Stretches,
        change: "raise or remove the CPU limit (--cpus, CPUQuota=), and share by weight instead",
        price: "a busy program can then take CPU time from its neighbours",
        ..Layer::USUAL
    },
    Layer {
        name: "memory-limit",
        seen: |_, inspection, _| inspection.inside(observe::MEMORY_LIMIT).is_some(),
        alone: Err("a memory limit is not raised alone; it costs only when the work and its cached files come near it"),
        change: "raise the memory limit (--memory, MemoryMax=)",
        price: "a runaway program can then take more memory from its neighbours",
        ..Layer::USUAL
    },
    Layer {
        name: "tracer",
        seen: |_, inspection, _| inspection.inside(observe::TRACED).is_some(),
        alone: Err("a tracer, such as strace or proot, cannot be raised apart from its wrapper"),
        change: "run without the tracer, or have it stop at fewer system calls",
        price: "whatever it checks or rewrites then goes straight to the kernel",
        ..Layer::USUAL
    },
    Layer {
        name: "security-module",
        seen: |_, inspection, _| inspection.inside(observe::SECURITY_LABEL).is_some(),
        alone: Err("an AppArmor or SELinux policy cannot be raised apart from its runtime"),
        change: "try --security-opt apparmor=unconfined or label=disable under --wrap",
        price: "the policy no longer limits which files the program can reach",
        ..Layer::USUAL
    },
];
