//! What `--explain` looks for inside a fence, and what a user can do about each.

use super::apportion::Joins;
use super::mechanism::{Alone, Mechanism};
use crate::fence::backend::table::FenceId;
use crate::fence::measure::inspect::Inspection;
use crate::fence::measure::stack::Stack;
use crate::fence::options::Options;
use crate::fence::wire::{Fact, Namespace, Quota};

/// Changes the options so that a mechanism raised alone is as like the slow fence's own as it can be.
pub fn options_like(seen: &Inspection, mut options: Options) -> Options {
    if let Some(profile) = &seen.hidden.seccomp_profile
        && profile.is_file()
    {
        options.seccomp_profile = Some(profile.clone());
    }
    options.cpu_quota_pct = seen.throttle.map(Quota::percent);
    options
}

/// Whether the fact has a value inside that it lacks on the host.
fn is_new(seen: &Inspection, fact: Fact) -> bool {
    seen.added_value(&fact).is_some()
}

/// A filter that another program installed cannot be read back.
fn seccomp_stand_in(stack: &Stack, options: &Options) -> Option<String> {
    if !stack.has_launcher() {
        return None;
    }
    Some(match &options.seccomp_profile {
        Some(path) => format!("{} as isoprof compiles it, into a list and not a tree", path.display()),
        None => "isoprof's small built-in filter; name the fence's own with --seccomp-profile".to_owned(),
    })
}

pub const MECHANISMS: &[Mechanism] = &[
    Mechanism {
        name: "namespaces",
        is_in_force: |_, seen| Namespace::ALL.into_iter().any(|kind| seen.adds(&Fact::Namespace(kind))),
        alone: Alone::As(FenceId::Namespaces),
        change: "share the host's namespace where it matters, as with --network host",
        price: "the program can then see and reach that part of the host",
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "seccomp",
        is_in_force: |_, seen| is_new(seen, Fact::SeccompFilters),
        alone: Alone::As(FenceId::SeccompAlone),
        stand_in: seccomp_stand_in,
        change: "make fewer system calls, allow the hot ones without reading their arguments, \
                 or run with --security-opt seccomp=unconfined",
        price: "with no filter, every system call of the kernel is open to attack from inside",
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "mitigations",
        is_in_force: |_, seen| is_new(seen, Fact::StoreBypass) || is_new(seen, Fact::IndirectBranch),
        alone: Alone::As(FenceId::Mitigations),
        change: "add SECCOMP_FILTER_FLAG_SPEC_ALLOW to the profile's flags, or boot with \
                 spec_store_bypass_disable=prctl spectre_v2_user=prctl",
        price: "untrusted code in the process, such as a script, or on a sibling thread, may read its memory",
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "overlayfs",
        is_in_force: |_, seen| seen.added_value(&Fact::FileSystem) == Some("overlay"),
        alone: Alone::As(FenceId::Overlayfs),
        change: "keep busy files on a volume, a bind mount or a tmpfs",
        price: "what is written to a volume or bind mount outlives the container",
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "landlock",
        is_in_force: |stack, _| stack.holds(FenceId::Landlock),
        alone: Alone::As(FenceId::Landlock),
        change: "put each rule on the directory nearest its files, and keep files open",
        price: "none: a nearer rule allows less",
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "cgroup",
        is_in_force: |_, seen| seen.throttle.is_none() && seen.adds(&Fact::Cgroup),
        alone: Alone::As(FenceId::Cgroup),
        change: "nest cgroups less deeply, or run with --cgroups=disabled",
        price: "the program's memory and processes are then neither counted nor limited",
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "quota",
        is_in_force: |_, seen| seen.throttle.is_some(),
        alone: Alone::As(FenceId::Cgroup),
        joins: Joins::Stretches,
        change: "raise or remove the CPU limit (--cpus, CPUQuota=), and share by weight instead",
        price: "a busy program can then take CPU time from its neighbours",
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "memory-limit",
        is_in_force: |_, seen| is_new(seen, Fact::MemoryLimit),
        alone: Alone::Impossible(
            "a memory limit is not raised alone; it costs only when the work and its cached files come near it",
        ),
        change: "raise the memory limit (--memory, MemoryMax=)",
        price: "a runaway program can then take more memory from its neighbours",
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "open-files-limit",
        is_in_force: |_, seen| seen.has_command && is_new(seen, Fact::OpenFilesLimit),
        alone: Alone::Impossible(
            "a limit on open files is not raised alone; it costs only in a program that sizes its work to it",
        ),
        change: "give it the host's limit (--ulimit nofile=, LimitNOFILE=)",
        price: "it can then open as many files as on the host, and no more",
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "tracer",
        is_in_force: |_, seen| is_new(seen, Fact::Traced),
        alone: Alone::Impossible("a tracer, such as strace or proot, cannot be raised apart from its wrapper"),
        change: "run without the tracer, or have it stop at fewer system calls",
        price: "whatever it checks or rewrites then goes straight to the kernel",
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "security-module",
        is_in_force: |_, seen| is_new(seen, Fact::SecurityLabel),
        alone: Alone::Impossible("an AppArmor or SELinux policy cannot be raised apart from its runtime"),
        change: "try --security-opt apparmor=unconfined or label=disable under --wrap",
        price: "the policy no longer limits which files the program can reach",
        ..Mechanism::USUAL
    },
];
