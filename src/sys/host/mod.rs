//! The machine: its processor, clock and mitigations.

#[cfg(target_os = "linux")]
mod cores;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "freebsd", path = "freebsd.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod os;
mod processor;
mod warnings;

use std::time::{Duration, Instant};

use crate::record::{Field, Gap, Host, Nanos};

/// What the machine says of itself. It does not wait, so workers and `weigh` can afford it.
pub(crate) fn describe() -> Host {
    let mut host = Host {
        os: std::env::consts::OS.to_owned(),
        arch: std::env::consts::ARCH.to_owned(),
        kernel: nix::sys::utsname::uname().ok().map(|name| name.release().to_string_lossy().into_owned()),
        // SAFETY: sysconf only reads. nix does not know this name on FreeBSD.
        cpus: unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.try_into().ok(),
        clock_resolution_ns: smallest_clock_step().map(|step| Nanos(step.as_nanos() as f64)),
        ..Host::default()
    };
    processor::describe(&mut host);
    os::describe(&mut host);
    let unknown = [
        (Field::Kernel, host.kernel.is_none()),
        (Field::Cpu, host.cpu.is_none()),
        (Field::Cpus, host.cpus.is_none()),
        (Field::Smt, host.smt.is_none()),
        (Field::Clock, host.clock.is_none()),
        (Field::ClockResolutionNs, host.clock_resolution_ns.is_none()),
        (Field::Hypervisor, host.hypervisor.is_none()),
        (Field::Mitigations, host.mitigations.is_empty()),
    ];
    for (field, is_unknown) in unknown {
        if is_unknown {
            host.gaps.push(Gap::absent(field, "the system does not say"));
        }
    }
    host
}

/// [`describe`], with warnings of what would spoil a timing on `cpu`.
pub(crate) fn describe_for_timing(cpu: Option<usize>) -> Host {
    let mut host = describe();
    host.warnings = warnings::of(&host, processor::hides_its_capabilities(), warnings::load_average());
    host.warnings.extend(os::warnings(cpu));
    host.core_type = os::core_type(cpu);
    host
}

fn smallest_clock_step() -> Option<Duration> {
    /// Outlasts the tick of the coarsest clock.
    const MOST_READINGS: usize = 10_000_000;
    const STEPS: usize = 8;
    let mut last = Instant::now();
    let mut steps = Vec::with_capacity(STEPS);
    for _ in 0..MOST_READINGS {
        let now = Instant::now();
        if now != last {
            steps.push(now - last);
        }
        if steps.len() == STEPS {
            break;
        }
        last = now;
    }
    steps.into_iter().min()
}

/// The memory that is installed.
pub fn memory() -> Option<crate::record::Bytes> {
    // SAFETY: the call takes no pointer.
    let [pages, page_size] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    Some(crate::record::Bytes(u64::try_from(pages).ok()? * u64::try_from(page_size).ok()?))
}
