//! What `--explain` looks for inside a fence, and what a user can do about each.

use crate::fence::backend::os::{cgroup, landlock, mitigations, namespaces, observe, overlayfs, runtime, seccomp};
use crate::fence::explain::Mechanism;
use crate::fence::explain::apportion::Joins;

pub const MECHANISMS: &[Mechanism] = &[
    Mechanism {
        name: "namespaces",
        seen: |_, inspection, _| inspection.shape.differences.iter().any(|d| d.what.ends_with(observe::NAMESPACE)),
        alone: Ok(&namespaces::BACKEND),
        change: "share the host's namespace where it matters, as with --network host",
        price: "the program can then see and reach that part of the host",
        ..Mechanism::USUAL
    },
    Mechanism {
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
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "mitigations",
        seen: |_, inspection, _| {
            inspection.inside(observe::STORE_BYPASS).or(inspection.inside(observe::INDIRECT_BRANCH)).is_some()
        },
        alone: Ok(&mitigations::BACKEND),
        change: "add SECCOMP_FILTER_FLAG_SPEC_ALLOW to the profile's flags, or boot with \
                 spec_store_bypass_disable=prctl spectre_v2_user=prctl",
        price: "untrusted code in the process, such as a script, or on a sibling thread, may read its memory",
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "overlayfs",
        seen: |_, inspection, _| inspection.inside(observe::FILE_SYSTEM) == Some("overlay"),
        alone: Ok(&overlayfs::BACKEND),
        change: "keep busy files on a volume, a bind mount or a tmpfs",
        price: "what is written to a volume or bind mount outlives the container",
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "landlock",
        seen: |stack, _, _| stack.holds("landlock"),
        alone: Ok(&landlock::BACKEND),
        change: "put each rule on the directory nearest its files, and keep files open",
        price: "none: a nearer rule allows less",
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "cgroup",
        seen: |_, inspection, _| inspection.throttle.is_none() && inspection.differs(observe::CGROUP),
        alone: Ok(&cgroup::BACKEND),
        change: "nest cgroups less deeply, or run with --cgroups=disabled",
        price: "the program's memory and processes are then neither counted nor limited",
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "quota",
        seen: |_, inspection, options| {
            options.cpu_quota_pct = inspection.throttle.map(|quota| quota.percent());
            inspection.throttle.is_some()
        },
        alone: Ok(&cgroup::BACKEND),
        joins: Joins::Stretches,
        change: "raise or remove the CPU limit (--cpus, CPUQuota=), and share by weight instead",
        price: "a busy program can then take CPU time from its neighbours",
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "memory-limit",
        seen: |_, inspection, _| inspection.inside(observe::MEMORY_LIMIT).is_some(),
        alone: Err("a memory limit is not raised alone; it costs only when the work and its cached files come near it"),
        change: "raise the memory limit (--memory, MemoryMax=)",
        price: "a runaway program can then take more memory from its neighbours",
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "tracer",
        seen: |_, inspection, _| inspection.inside(observe::TRACED).is_some(),
        alone: Err("a tracer, such as strace or proot, cannot be raised apart from its wrapper"),
        change: "run without the tracer, or have it stop at fewer system calls",
        price: "whatever it checks or rewrites then goes straight to the kernel",
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "security-module",
        seen: |_, inspection, _| inspection.inside(observe::SECURITY_LABEL).is_some(),
        alone: Err("an AppArmor or SELinux policy cannot be raised apart from its runtime"),
        change: "try --security-opt apparmor=unconfined or label=disable under --wrap",
        price: "the policy no longer limits which files the program can reach",
        ..Mechanism::USUAL
    },
];
