//! What Linux says of a processor's cores: their names on Arm, and their types where they are not all alike.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// By the implementer and the part in a core's identity register.
const ARM_CORES: [(&str, &str, &str); 9] = [
    ("0x41", "0xd03", "Arm Cortex-A53"),
    ("0x41", "0xd05", "Arm Cortex-A55"),
    ("0x41", "0xd08", "Arm Cortex-A72"),
    ("0x41", "0xd0b", "Arm Cortex-A76"),
    ("0x41", "0xd0c", "Arm Neoverse N1"),
    ("0x41", "0xd40", "Arm Neoverse V1"),
    ("0x41", "0xd49", "Arm Neoverse N2"),
    ("0x41", "0xd4f", "Arm Neoverse V2"),
    ("0xc0", "0xac3", "AmpereOne"),
];
/// Intel's hybrid processors have one of these devices for each type of core.
const INTEL_TYPES: [(&str, &str); 3] = [
    ("cpu_core", "a performance core"),
    ("cpu_atom", "an efficiency core"),
    ("cpu_lowpower", "a low-power efficiency core"),
];
const ANY_TYPE: &str = "cores of several types";

/// On AArch64 the kernel gives numbers in place of a model's name.
pub fn arm_name(info: &procfs::CpuInfo) -> Option<String> {
    let mut names = BTreeSet::new();
    for cpu in 0..info.num_cores() {
        let implementer = info.get_field(cpu, "CPU implementer")?;
        let part = info.get_field(cpu, "CPU part")?;
        names.insert(match ARM_CORES.iter().find(|core| (core.0, core.1) == (implementer, part)) {
            Some((_, _, name)) => (*name).to_owned(),
            None => format!("Arm implementer {implementer} part {part}"),
        });
    }
    (!names.is_empty()).then(|| Vec::from_iter(names).join(" and "))
}

/// `None` where all cores are alike. `devices` is /sys/devices, and `cpu` is the one to which the work is pinned.
pub fn core_type(devices: &Path, cpu: Option<usize>) -> Option<String> {
    intel_type(devices, cpu).or_else(|| type_by_capacity(&devices.join("system/cpu"), cpu))
}

fn intel_type(devices: &Path, cpu: Option<usize>) -> Option<String> {
    let cpus_of = |device: &str| cpu_list(&devices.join(device).join("cpus")).unwrap_or_default();
    let mut types = INTEL_TYPES.map(|(device, name)| (cpus_of(device), name)).to_vec();
    types.retain(|(cpus, _)| !cpus.is_empty());
    if types.len() < 2 {
        return None;
    }
    let own = types.iter().find(|(cpus, _)| cpu.is_some_and(|cpu| cpus.contains(&cpu)));
    Some(own.map_or(ANY_TYPE, |(_, name)| name).to_owned())
}

/// The scheduler rates each core of an Arm processor by its speed.
fn type_by_capacity(cpus: &Path, cpu: Option<usize>) -> Option<String> {
    let capacity = |cpu: usize| {
        let text = fs::read_to_string(cpus.join(format!("cpu{cpu}/cpu_capacity"))).ok()?;
        text.trim().parse::<u32>().ok()
    };
    let capacities: BTreeSet<_> = cpu_list(&cpus.join("online"))?.into_iter().filter_map(capacity).collect();
    if capacities.len() < 2 {
        return None;
    }
    let Some(own) = cpu.and_then(capacity) else { return Some(ANY_TYPE.to_owned()) };
    Some(format!("a core of capacity {own}, where the fastest has {}", capacities.last()?))
}

/// Reads a file that holds a list such as `0-3,8`.
pub fn cpu_list(file: &Path) -> Option<Vec<usize>> {
    let mut cpus = Vec::new();
    for range in fs::read_to_string(file).ok()?.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let first: usize = first.parse().ok()?;
        cpus.extend(first..=last.parse().ok()?);
    }
    Some(cpus)
}

#[cfg(test)]
mod tests {
    use procfs::FromBufRead;

    use super::*;

    fn type_among(files: &[(&str, &str)], cpu: Option<usize>) -> Option<String> {
        let devices = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let file = devices.path().join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, format!("{text}\n")).unwrap();
        }
        core_type(devices.path(), cpu)
    }

    #[test]
    fn a_core_has_a_type_only_beside_one_of_another() {
        let intel = [("cpu_core/cpus", "0-3"), ("cpu_atom/cpus", "4-7,9")];
        assert_eq!(type_among(&intel, Some(3)).unwrap(), "a performance core");
        assert_eq!(type_among(&intel, Some(9)).unwrap(), "an efficiency core");
        assert_eq!(type_among(&intel, None).unwrap(), ANY_TYPE);
        assert_eq!(type_among(&intel[..1], Some(0)), None);
        let arm = |first| {
            [
                ("system/cpu/online", "0-1"),
                ("system/cpu/cpu0/cpu_capacity", first),
                ("system/cpu/cpu1/cpu_capacity", "1024"),
            ]
        };
        assert_eq!(type_among(&arm("446"), Some(0)).unwrap(), "a core of capacity 446, where the fastest has 1024");
        assert_eq!(type_among(&arm("1024"), Some(0)), None);
    }

    #[test]
    fn an_arm_processor_is_named_by_its_cores() {
        let name = |parts: [&str; 2]| {
            let core =
                |cpu: usize| format!("processor\t: {cpu}\nCPU implementer\t: 0x41\nCPU part\t: {}\n\n", parts[cpu]);
            arm_name(&procfs::CpuInfo::from_buf_read((core(0) + &core(1)).as_bytes()).unwrap()).unwrap()
        };
        assert_eq!(name(["0xd0c", "0xd0c"]), "Arm Neoverse N1");
        assert_eq!(name(["0xd05", "0xfff"]), "Arm Cortex-A55 and Arm implementer 0x41 part 0xfff");
    }
}
