//! What Linux says of the machine, in /sys and /proc.

use std::fs;
use std::path::Path;
use std::time::Duration;

use procfs::{CpuTime, Current, CurrentSI};

use super::cores;
use super::warnings::warning;
use crate::record::{Host, Warning};

const CPUS: &str = "/sys/devices/system/cpu";

fn read(path: impl AsRef<Path>) -> Option<String> {
    fs::read_to_string(path).ok().map(|text| text.trim().to_owned())
}

pub(super) fn describe(host: &mut Host) {
    if host.cpu.is_none()
        && let Ok(info) = procfs::CpuInfo::current()
    {
        host.cpu = info.model_name(0).map(str::to_owned).or_else(|| cores::arm_name(&info));
    }
    host.smt = read(format!("{CPUS}/smt/active")).map(|active| active == "1");
    host.clock = read("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    let Ok(flaws) = fs::read_dir(format!("{CPUS}/vulnerabilities")) else { return };
    for flaw in flaws.flatten() {
        if let Some(state) = read(flaw.path()) {
            host.mitigations.insert(flaw.file_name().to_string_lossy().into_owned(), state);
        }
    }
}

pub(super) fn core_type(cpu: Option<usize>) -> Option<String> {
    cores::core_type(Path::new("/sys/devices"), cpu)
}

pub(super) fn warnings(cpu: Option<usize>) -> Vec<Warning> {
    let dir = Path::new(CPUS).join(format!("cpu{}", cpu.unwrap_or(0)));
    let busy_sibling = cpu.and_then(|cpu| busy_sibling(cpu, &dir, ticks_over_a_moment));
    scaling(&dir).into_iter().chain(busy_sibling).collect()
}

fn scaling(cpu_dir: &Path) -> Option<Warning> {
    let governor = read(cpu_dir.join("cpufreq/scaling_governor")).filter(|governor| governor != "performance")?;
    let condition = format!("the CPU's frequency moves with its load (governor {governor})");
    Some(warning(condition, "run `cpupower frequency-set -g performance` before quoting absolute times"))
}

/// Idle and total clock ticks of one CPU.
#[derive(Clone, Copy)]
struct Ticks {
    idle: u64,
    total: u64,
}

fn ticks_over_a_moment() -> Option<Vec<Ticks>> {
    let before = procfs::KernelStats::current().ok()?.cpu_time;
    std::thread::sleep(Duration::from_millis(60));
    let after = procfs::KernelStats::current().ok()?.cpu_time;
    let idle = |time: &CpuTime| time.idle + time.iowait.unwrap_or(0);
    let total = |time: &CpuTime| idle(time) + time.user + time.nice + time.system;
    let between = |(a, b)| Ticks { idle: idle(b).saturating_sub(idle(a)), total: total(b).saturating_sub(total(a)) };
    Some(before.iter().zip(&after).map(between).collect())
}

fn busy_sibling(cpu: usize, cpu_dir: &Path, sample: impl FnOnce() -> Option<Vec<Ticks>>) -> Option<Warning> {
    let mut siblings = cores::cpu_list(&cpu_dir.join("topology/thread_siblings_list"))?;
    siblings.retain(|&sibling| sibling != cpu);
    if siblings.is_empty() {
        return None;
    }
    let ticks = sample()?;
    let is_busy = |ticks: &Ticks| 2 * ticks.idle < ticks.total;
    let busy = siblings.into_iter().find(|&sibling| ticks.get(sibling).is_some_and(is_busy))?;
    let condition = format!("CPU {busy}, which shares a core with the workers' CPU {cpu}, is busy");
    Some(warning(condition, "stop that work, or run isoprof under `taskset` on an idle core"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cpu_dir(file: &str, text: &str) -> tempfile::TempDir {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join(file).parent().unwrap()).unwrap();
        fs::write(dir.path().join(file), text).unwrap();
        dir
    }

    #[test]
    fn only_a_moving_frequency_is_a_warning() {
        let governor = |name| scaling(cpu_dir("cpufreq/scaling_governor", name).path());
        assert!(governor("powersave\n").unwrap().condition.contains("powersave"));
        assert_eq!(governor("performance\n"), None);
    }

    #[test]
    fn only_a_busy_thread_of_the_same_core_is_a_warning() {
        let ticks = || Some([0, 6, 0, 0].map(|idle| Ticks { idle, total: 6 }).to_vec());
        let with = |list| busy_sibling(0, cpu_dir("topology/thread_siblings_list", list).path(), ticks);
        assert!(with("0,2\n").unwrap().condition.starts_with("CPU 2"));
        assert_eq!(with("0-1\n"), None);
    }
}
