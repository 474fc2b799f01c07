//! What several views call a protocol, a probe or a way of counting.

use crate::compare::Basis;
use crate::record::Protocol;

/// It stands beside every chart that shows what is needed.
pub(super) const NEEDED_CAVEAT: &str = "What is needed was read from the programs without running them. That misses \
    modules, libraries and data that are loaded later, so the program may not even start without the rest.";

/// To follow a parcel's name or figure.
pub(super) fn basis_name(basis: Basis) -> &'static str {
    match basis {
        Basis::WithBase => "with its base",
        Basis::AboveBase => "above its base",
    }
}

pub(super) fn protocol_name(protocol: Protocol) -> &'static str {
    match protocol {
        Protocol::Paired => "paired",
        Protocol::Capbench => "capbench",
        Protocol::Lmbench => "lmbench",
    }
}

/// The probe's name and what it does.
pub(super) fn probe_title(probe: &str) -> String {
    let work = match probe {
        "call" => "an empty function call",
        "syscall" => "getppid",
        "raw-syscall" => "getppid, without libc",
        "io" => "write 4 KiB and read it back",
        "open" => "open and close a file",
        "pipe" | "unix-socket" | "mach-port" => "a round trip",
        "tcp" => "a round trip on loopback",
        "spawn" => "start a process",
        "page-fault" => "touch a fresh page",
        "compute" => "work with no system call",
        "command" => "wall time of one run",
        _ => return probe.to_owned(),
    };
    format!("{probe}: {work}")
}

/// What the fences were timed against, for a sentence that may be quoted alone.
pub(super) fn reference(baseline: Option<&str>) -> String {
    baseline.map_or("the host".to_owned(), |name| format!("the baseline {name}"))
}
