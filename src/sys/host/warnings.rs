//! Conditions that spoil a timing on any system.

use crate::record::{Host, Warning};

/// A tick this long is about a third of a percent of one block.
const COARSE_CLOCK_NS: f64 = 250.0;

pub(super) fn warning(condition: impl Into<String>, remedy: &str) -> Warning {
    Warning { condition: condition.into(), remedy: remedy.to_owned() }
}

pub(super) fn load_average() -> Option<f64> {
    let mut last_minute = 0.0;
    // SAFETY: the call writes one value, and there is room for one.
    let written = unsafe { libc::getloadavg(&mut last_minute, 1) };
    (written == 1).then_some(last_minute)
}

pub(super) fn of(host: &Host, capabilities_hidden: bool, load: Option<f64>) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if host.emulated {
        let remedy = "measure on real hardware, or in a guest with hardware virtualisation";
        warnings.push(warning("the processor is emulated, so the times describe the emulator", remedy));
    }
    if let Some(step) = host.clock_resolution_ns.filter(|step| step.0 >= COARSE_CLOCK_NS) {
        let condition = format!("the clock is coarse or slow to read: it moves in steps of {:.0} ns", step.0);
        warnings.push(warning(condition, "switch the kernel to the processor's own counter, such as TSC"));
    }
    if let (Some(load), Some(cpus)) = (load, host.cpus)
        && load >= (f64::from(cpus) / 2.0).max(1.0)
    {
        let condition = format!("the machine is busy: load average {load:.1} on {cpus} CPUs");
        let remedy = "stop other work; pairs cancel most of it, but not in cold starts or across a cgroup";
        warnings.push(warning(condition, remedy));
    }
    if capabilities_hidden && host.mitigations.iter().any(|(name, state)| guards_old_intel(name, state)) {
        warnings.push(warning(
            "this guest is not shown IA32_ARCH_CAPABILITIES, so it pays for mitigations that its processor may not need",
            "pass the host's CPU model through to the guest, and do not quote these times for its operating system",
        ));
    }
    warnings
}

/// Page table isolation and buffer clearing, in Linux's words and in FreeBSD's.
fn guards_old_intel(name: &str, state: &str) -> bool {
    match name {
        "meltdown" => state.contains("PTI"),
        "mds" => state.contains("Clear CPU buffers"),
        "vm.pmap.pti" => state == "1",
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Nanos;

    fn quiet() -> Host {
        Host { cpus: Some(8), clock_resolution_ns: Some(Nanos(30.0)), ..Host::default() }
    }

    fn conditions(host: &Host, hidden: bool, load: f64) -> String {
        of(host, hidden, Some(load)).into_iter().map(|warning| warning.condition).collect()
    }

    #[test]
    fn each_spoiler_is_named_and_a_quiet_machine_has_none() {
        assert_eq!(conditions(&quiet(), false, 1.5), "");
        assert!(conditions(&quiet(), false, 6.0).contains("load average 6.0 on 8"));
        assert!(conditions(&Host { emulated: true, ..quiet() }, false, 0.0).contains("emulated"));
        let coarse = Host { clock_resolution_ns: Some(Nanos(1000.0)), ..quiet() };
        assert!(conditions(&coarse, false, 0.0).contains("1000 ns"));
    }

    #[test]
    fn hidden_capabilities_matter_only_to_a_guest_that_pays_for_them() {
        for (name, state) in [("meltdown", "Mitigation: PTI"), ("vm.pmap.pti", "1")] {
            let paying = Host { mitigations: [(name.to_owned(), state.to_owned())].into(), ..quiet() };
            assert!(conditions(&paying, true, 0.0).contains("IA32_ARCH_CAPABILITIES"));
            assert_eq!(conditions(&paying, false, 0.0), "");
        }
        assert_eq!(conditions(&quiet(), true, 0.0), "");
    }
}
