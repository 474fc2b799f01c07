//! What a headline's words mean, for a reader who has never used isoprof.

use std::collections::BTreeSet;

use super::collect::distinct;
use crate::record::ParcelKind;
use crate::render::document::{Fact, Headline, fact};
use crate::render::report::Report;

pub(super) fn of(report: &Report, headline: &Headline) -> Vec<Fact> {
    let sentences = headline.answer.iter().chain(&headline.findings);
    let is_separator = |c: char| !(c.is_alphanumeric() || c == '-');
    let words: BTreeSet<&str> = sentences.flat_map(|sentence| sentence.split(is_separator)).collect();
    let results = report.records.iter().flat_map(|record| record.results());
    let services = report.records.iter().flat_map(|record| &record.services);
    let served =
        services.flat_map(|service| service.results.iter().map(|result| &result.fence).chain([&service.baseline]));
    let stacks = results.clone().map(|result| &result.fence).chain(served);
    let fences = distinct(stacks.flat_map(|stack| stack.split('+')));
    let probes = distinct(results.map(|result| result.probe.as_str()));

    let mut terms = Vec::new();
    if !fences.is_empty() {
        terms.push(fact("A fence", "is a way to isolate a program, such as a container or a jail."));
        terms.push(fact("Overhead", "is how much longer the same work takes in a fence than outside it."));
        terms.push(fact("control", "is the same work on both sides, so it shows the noise. A ± is a 95% interval."));
    }
    let named_fences = fences.into_iter().filter(|name| words.contains(name));
    terms.extend(named_fences.filter_map(|name| Some(fact(name, fence(name)?))));
    let named_probes = probes.into_iter().filter(|name| words.contains(name));
    terms.extend(named_probes.filter_map(|name| Some(fact(name, format!("is a test that {}.", probe(name)?)))));
    if report.diff.is_none() {
        terms.extend(of_parcels(report));
    }
    terms
}

fn of_parcels(report: &Report) -> Vec<Fact> {
    let weighed = report.weighed();
    let mut terms = Vec::new();
    if weighed.len() > 1 || weighed.iter().any(|each| each.parcel.base.is_some()) {
        let meaning =
            "is the operating system beneath a program. An image carries its own, and an install finds one there.";
        terms.push(fact("A base system", meaning));
    }
    let installs = [(ParcelKind::Apt, "apt:"), (ParcelKind::Apk, "apk:"), (ParcelKind::Pkg, "pkg:")];
    for (kind, prefix) in installs {
        if let Some(system) = kind.base_system().filter(|_| weighed.iter().any(|each| each.parcel.kind == kind)) {
            terms.push(fact(prefix, format!("is what {system}'s package manager would fetch.")));
        }
    }
    if weighed.iter().any(|each| each.parcel.name.starts_with("oci:")) {
        terms.push(fact("oci:", "is a container image that is saved in a directory."));
    }
    terms
}

fn fence(name: &str) -> Option<&'static str> {
    Some(match name {
        "jail" => "is FreeBSD's kind of container.",
        "capsicum" => "limits a FreeBSD process to what it has open.",
        "namespaces" => "give a Linux process its own view of the system.",
        "seccomp" => "filters a Linux process's calls to the kernel.",
        "landlock" => "limits the files that a Linux process may reach.",
        "overlayfs" => "is the layered file system of Linux containers.",
        "cgroup" => "counts and limits a Linux process's resources.",
        "bubblewrap" => "is the sandbox that Flatpak uses.",
        "runc" | "crun" => "starts Linux containers for Docker or Podman.",
        "gvisor" => "runs a container on a kernel of its own.",
        "podman" | "docker" => "is a Linux container engine.",
        "veth" => "is a virtual cable, as between two containers.",
        "nat" => "is a published port, as with docker run -p.",
        "pasta" | "slirp4netns" => "is a network for containers that run without root.",
        "epair" => "is a virtual cable to a FreeBSD jail.",
        _ => return None,
    })
}

fn probe(name: &str) -> Option<&'static str> {
    Some(match name {
        "call" => "calls an empty function",
        "syscall" | "raw-syscall" => "makes the cheapest call to the kernel",
        "io" => "writes 4 KiB and reads it back",
        "open" => "opens and closes a file",
        "pipe" | "unix-socket" | "mach-port" | "tcp" => "sends a message to another process and back",
        "spawn" => "starts a process",
        "page-fault" => "touches fresh memory",
        "compute" => "only does arithmetic",
        _ => return None,
    })
}
