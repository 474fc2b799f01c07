//! What FreeBSD says of the machine, through sysctl.

use std::ffi::{CString, c_ulong};
use std::path::Path;
use std::ptr::null;
use std::time::Duration;

use sysctl::{Ctl, CtlType, Sysctl};

use super::warnings::warning;
use crate::record::{Host, Warning};

/// With all that lies under `machdep.mitigations`. A kernel has only those of its architecture.
const MITIGATIONS: [&str; 6] = [
    "vm.pmap.pti",
    "hw.ibrs_disable",
    "hw.ibrs_active",
    "hw.spec_store_bypass_disable",
    "hw.spec_store_bypass_disable_active",
    "machdep.syscall_ret_flush_l1d",
];

/// Clock ticks that one CPU spent in each state. The last is idle.
type Ticks = [c_ulong; 5];

fn read(name: &str) -> Option<String> {
    let control = Ctl::new(name).ok()?;
    if control.value_type().ok()? != CtlType::String {
        return control.value_string().ok();
    }
    // The crate drops a string's last byte, and the mitigations' states do not end in a zero.
    let bytes = read_array(name, 1024)?;
    Some(String::from_utf8_lossy(&bytes).trim_matches(['\0', ' ']).to_owned())
}

/// Room that the kernel does not fill stays zero. `T` must be made of plain integers.
fn read_array<T: Copy + Default>(name: &str, room: usize) -> Option<Vec<T>> {
    let name = CString::new(name).ok()?;
    let mut values = vec![T::default(); room];
    let mut size = size_of_val(values.as_slice());
    // SAFETY: the buffer has room for `size` bytes, and any bytes make valid integers.
    let failed = unsafe { libc::sysctlbyname(name.as_ptr(), values.as_mut_ptr().cast(), &mut size, null(), 0) };
    (failed == 0).then_some(values)
}

fn number(name: &str) -> Option<usize> {
    read(name)?.parse().ok()
}

pub(super) fn describe(host: &mut Host) {
    host.cpu = read("hw.model").or(host.cpu.take());
    host.smt = number("kern.smp.threads_per_core").map(|threads| threads > 1);
    host.clock = read("kern.timecounter.hardware");
    host.hypervisor = host.hypervisor.take().or_else(|| read("kern.vm_guest"));
    let mut names = MITIGATIONS.map(str::to_owned).to_vec();
    if let Ok(node) = Ctl::new("machdep.mitigations") {
        names.extend(node.into_iter().map_while(|control| control.ok()?.name().ok()));
    }
    for name in names {
        if let Some(state) = read(&name) {
            host.mitigations.insert(name, state);
        }
    }
}

pub(super) fn warnings(cpu: Option<usize>) -> Vec<Warning> {
    let mut warnings = Vec::from_iter(scaling(cpu.unwrap_or(0)));
    let threads = number("kern.smp.threads_per_core").unwrap_or(1);
    if threads > 1
        && let Some(cpu) = cpu
        && let Some(ticks) = ticks_over_a_moment()
    {
        warnings.extend(busy_sibling(cpu, threads, &ticks));
    }
    warnings
}

fn scaling(cpu: usize) -> Option<Warning> {
    let preference = format!("dev.hwpstate_intel.{cpu}.epp");
    let (cause, remedy) = if number(&preference).is_some_and(|saving| saving > 0) {
        ("Intel Speed Shift", format!("run `sysctl {preference}=0` before quoting absolute times"))
    } else if Path::new("/var/run/powerd.pid").exists() {
        ("powerd", "run `service powerd onestop` before quoting absolute times".to_owned())
    } else {
        return None;
    };
    Some(warning(format!("the CPU's frequency moves with its load ({cause})"), &remedy))
}

fn ticks() -> Option<Vec<Ticks>> {
    read_array("kern.cp_times", number("kern.smp.maxid")? + 1)
}

fn ticks_over_a_moment() -> Option<Vec<Ticks>> {
    let before = ticks()?;
    std::thread::sleep(Duration::from_millis(60));
    let between = |(a, b): (Ticks, Ticks)| std::array::from_fn(|state| b[state].wrapping_sub(a[state]));
    Some(before.into_iter().zip(ticks()?).map(between).collect())
}

/// FreeBSD numbers the threads of a core one after the other.
fn busy_sibling(cpu: usize, threads: usize, ticks: &[Ticks]) -> Option<Warning> {
    let first = cpu - cpu % threads;
    let is_busy = |ticks: &Ticks| 2 * ticks[4] < ticks.iter().sum();
    let busy = (first..first + threads).find(|&other| other != cpu && ticks.get(other).is_some_and(is_busy))?;
    let condition = format!("CPU {busy}, which shares a core with the workers' CPU {cpu}, is busy");
    Some(warning(condition, "stop that work, or run isoprof under `cpuset -l` on an idle core"))
}

/// Only Linux is asked for the types of its cores.
pub(super) fn core_type(_: Option<usize>) -> Option<String> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_busy_thread_of_the_same_core_is_a_warning() {
        let (busy, idle) = ([6, 0, 1, 0, 1], [0, 0, 0, 0, 8]);
        assert!(busy_sibling(3, 2, &[busy, busy, busy, busy]).unwrap().condition.starts_with("CPU 2"));
        assert_eq!(busy_sibling(3, 2, &[busy, busy, idle, busy]), None);
    }

    #[test]
    fn the_kernel_counts_ticks() {
        assert!(ticks().unwrap().concat().iter().any(|&count| count > 0));
    }
}
