//! What macOS says of the machine, through sysctl.

use sysctl::Sysctl;

use crate::record::{Host, Warning};

fn read(name: &str) -> Option<String> {
    sysctl::Ctl::new(name).and_then(|control| control.value_string()).ok()
}

pub(super) fn describe(host: &mut Host) {
    host.cpu = read("machdep.cpu.brand_string");
    if let (Some(threads), Some(cores)) = (read("hw.logicalcpu"), read("hw.physicalcpu")) {
        host.smt = Some(threads != cores);
    }
    // What Rust's `Instant` reads here. CLOCK_MONOTONIC moves in whole microseconds.
    host.clock = Some("CLOCK_UPTIME_RAW".to_owned());
    if host.hypervisor.is_none()
        && let Some(present) = read("kern.hv_vmm_present")
    {
        let name = if present == "1" { "unnamed" } else { Host::BARE_METAL };
        host.hypervisor = Some(name.to_owned());
    }
    // Rosetta.
    host.emulated |= read("sysctl.proc_translated").as_deref() == Some("1");
}

pub(super) fn warnings(_cpu: Option<usize>) -> Vec<Warning> {
    Vec::new()
}

/// Only Linux is asked for the types of its cores.
pub(super) fn core_type(_: Option<usize>) -> Option<String> {
    None
}
