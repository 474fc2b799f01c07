//! What macOS says of the machine, through sysctl.

use sysctl::Sysctl;

use crate::record::{Host, Warning};

fn read(name: &str) -> Option<String> {
    sysctl::Ctl::new(name).and_then(|control| control.value_string()).ok()
}

pub(super) fn describe(host: &mut Host) {
    host.cpu = read("machdep.cpu.brand_string");
    host.smt = read("hw.logicalcpu").zip(read("hw.physicalcpu")).map(|(threads, cores)| threads != cores);
    // What Rust's `Instant` reads here. CLOCK_MONOTONIC moves in whole microseconds.
    host.clock = Some("CLOCK_UPTIME_RAW".to_owned());
    let guest = read("kern.hv_vmm_present").map(|present| if present == "1" { "unnamed" } else { "none" }.to_owned());
    host.hypervisor = host.hypervisor.take().or(guest);
    // Rosetta.
    host.emulated |= read("sysctl.proc_translated").as_deref() == Some("1");
}

pub(super) fn warnings(_cpu: Option<usize>) -> Vec<Warning> {
    Vec::new()
}
