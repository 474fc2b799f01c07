//! Where this process sits in the cgroup hierarchies, v1 and v2, and the limits that it has there.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use procfs::process::{MountInfo, Process};

use crate::fence::wire::Quota;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    One,
    Two,
}

/// This process's cgroup in one hierarchy.
pub struct Place {
    pub version: Version,
    pub dir: PathBuf,
    pub mount_point: PathBuf,
}

/// Empty without /proc, where no fence that mounts anything can be raised.
pub fn mounts() -> Vec<MountInfo> {
    let Ok(listed) = Process::myself().and_then(|process| process.mountinfo()) else { return Vec::new() };
    let mut mounts = listed.0;
    for mount in &mut mounts {
        mount.mount_point = unescape(&mount.mount_point);
    }
    mounts
}

/// The type of the innermost mount that holds `dir`.
pub fn file_system(dir: &Path) -> Option<String> {
    let dir = dir.canonicalize().ok()?;
    let holding = mounts().into_iter().filter(|mount| dir.starts_with(&mount.mount_point));
    let innermost = holding.max_by_key(|mount| mount.mount_point.as_os_str().len())?;
    Some(innermost.fs_type)
}

/// Whether both versions of cgroups are mounted.
pub fn is_hybrid() -> bool {
    let mounts = mounts();
    let is_mounted = |fs_type: &str| mounts.iter().any(|mount| mount.fs_type == fs_type);
    is_mounted("cgroup") && is_mounted("cgroup2")
}

/// The kernel escapes these four characters, and procfs passes them on.
fn unescape(path: &Path) -> PathBuf {
    let mut text = path.to_string_lossy().into_owned();
    for (code, plain) in [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\")] {
        text = text.replace(code, plain);
    }
    text.into()
}

impl Place {
    /// In the v1 hierarchy of `controller`, or else in the unified one.
    pub fn of(controller: &str) -> Option<Self> {
        Self::of_process(&Process::myself().ok()?, controller)
    }

    /// As [`Self::of`], for any process.
    pub fn of_process(process: &Process, controller: &str) -> Option<Self> {
        let groups = process.cgroups().ok()?.0;
        let mounts = mounts();
        let within = |version, path: &str, mount: &MountInfo| {
            let dir = mount.mount_point.join(Path::new(path).strip_prefix(&mount.root).ok()?);
            Some(Self { version, dir, mount_point: mount.mount_point.clone() })
        };
        let v1 = || {
            let group = groups.iter().find(|group| group.controllers.iter().any(|name| name == controller))?;
            let mut holding =
                mounts.iter().filter(|m| m.fs_type == "cgroup" && m.super_options.contains_key(controller));
            holding.find_map(|mount| within(Version::One, &group.pathname, mount))
        };
        let v2 = || {
            let group = groups.iter().find(|group| group.hierarchy == 0)?;
            let mut unified = mounts.iter().filter(|mount| mount.fs_type == "cgroup2");
            unified.find_map(|mount| within(Version::Two, &group.pathname, mount))
        };
        v1().or_else(v2)
    }

    /// This cgroup and those above it, nearest first.
    pub fn ancestors(&self) -> impl Iterator<Item = &Path> {
        self.dir.ancestors().take_while(|dir| dir.starts_with(&self.mount_point))
    }

    /// The tightest quota here or above.
    pub fn quota(&self) -> Option<Quota> {
        let quotas = self.ancestors().filter_map(|dir| self.version.quota_of(dir));
        quotas.min_by(|a, b| a.percent().total_cmp(&b.percent()))
    }

    /// The tightest limit here or above, in bytes.
    pub fn memory_limit(&self) -> Option<u64> {
        /// v1 writes no limit as a number near 2^63, and v2 as `max`.
        const NONE_ABOVE: u64 = 1 << 62;
        let files = ["memory.limit_in_bytes", "memory.max", "memory.high"];
        let texts = self.ancestors().flat_map(|dir| files.map(|file| fs::read_to_string(dir.join(file)))).flatten();
        let limits = texts.filter_map(|text| text.trim().parse().ok());
        limits.filter(|&bytes| bytes < NONE_ABOVE).min()
    }
}

impl Version {
    /// No quota is written `-1` or `max`, and neither is a number of microseconds.
    fn quota_of(self, dir: &Path) -> Option<Quota> {
        let read = |file| fs::read_to_string(dir.join(file)).ok();
        let text = match self {
            Self::One => read("cpu.cfs_quota_us")? + &read("cpu.cfs_period_us")?,
            Self::Two => read("cpu.max")?,
        };
        let mut numbers = text.split_whitespace();
        let allowed = Duration::from_micros(numbers.next()?.parse().ok()?);
        let period = Duration::from_micros(numbers.next()?.parse().ok()?);
        Some(Quota { allowed, period })
    }

    pub fn set_quota(self, dir: &Path, quota: Quota) -> std::io::Result<()> {
        let allowed = quota.allowed.as_micros();
        let period = quota.period.as_micros();
        match self {
            Self::One => {
                fs::write(dir.join("cpu.cfs_period_us"), format!("{period}\n"))?;
                fs::write(dir.join("cpu.cfs_quota_us"), format!("{allowed}\n"))
            }
            Self::Two => fs::write(dir.join("cpu.max"), format!("{allowed} {period}\n")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_memory_limit_above_a_process_is_its_own() {
        let mount = tempfile::tempdir().unwrap();
        let place = Place { version: Version::Two, dir: mount.path().join("app"), mount_point: mount.path().into() };
        fs::create_dir(&place.dir).unwrap();
        fs::write(place.dir.join("memory.max"), "max\n").unwrap();
        fs::write(place.dir.join("memory.limit_in_bytes"), "9223372036854771712\n").unwrap();
        assert_eq!(place.memory_limit(), None);
        fs::write(place.dir.join("memory.high"), "8192\n").unwrap();
        fs::write(mount.path().join("memory.max"), "4096\n").unwrap();
        assert_eq!(place.memory_limit(), Some(4096));
    }

    #[test]
    fn the_tightest_quota_above_a_process_is_its_own() {
        let quota = |millis| Quota { allowed: Duration::from_millis(millis), period: Duration::from_millis(100) };
        for version in [Version::One, Version::Two] {
            let mount = tempfile::tempdir().unwrap();
            let place = Place { version, dir: mount.path().join("pod/app"), mount_point: mount.path().to_owned() };
            fs::create_dir_all(&place.dir).unwrap();
            fs::write(mount.path().join("cpu.max"), "max 100000\n").unwrap();
            assert_eq!(place.quota(), None);
            version.set_quota(&place.dir, quota(50)).unwrap();
            version.set_quota(&mount.path().join("pod"), quota(20)).unwrap();
            assert_eq!(place.quota(), Some(quota(20)));
        }
    }
}
