//! `cgroup`: a fresh group for each worker, with no limit or with a CPU quota.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{AccessFlags, Pid, eaccess};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::hierarchy::{self, Place, Version};
use super::remedy::for_privilege;
use crate::fence::backend::context::Context;
use crate::fence::backend::fence::{Backend, Fence, Plans};
use crate::fence::backend::launch::{Launch, Phases};
use crate::fence::wire::{QUOTA_PERIOD, Quota, Refusal};
use crate::record::FenceShape;
use crate::sys::scratch::RunDir;

pub const BACKEND: Backend = Backend { prepare, enter: |plan, _| inside::join(plan.read()?) };

/// Those that account for a container. `cpu` is first, since the quota goes there.
const CONTROLLERS: [&str; 4] = ["cpu", "cpuacct", "memory", "pids"];
/// A file in the run's directory which says that the run may have made cgroups.
const NOTE: &str = "cgroups";
const REMEDY: &str = "run as root, or in a delegated cgroup: systemd-run --user --scope isoprof fence";

struct Cgroup {
    /// Where the groups are made, one in each hierarchy.
    parents: Vec<(Version, PathBuf)>,
    quota: Option<Quota>,
    raised: Vec<PathBuf>,
}

fn prepare(context: &Context) -> Result<Box<dyn Fence>> {
    let quota = quota_asked_for(context);
    let mut parents = Vec::new();
    for place in CONTROLLERS.into_iter().filter_map(Place::of) {
        let parent = (place.version, parent_for(&place, may_write).to_owned());
        if !parents.contains(&parent) {
            parents.push(parent);
        }
    }
    let Some((version, first)) = parents.first() else {
        return Err(Refusal::unavailable("no cgroup file system is mounted", "mount cgroup2 on /sys/fs/cgroup").into());
    };
    if quota.is_some() && *version == Version::Two && !hands_down_cpu(first) {
        let remedy = if nix::unistd::geteuid().is_root() {
            "run outside any CPU or memory limit, below a cgroup with +cpu in its cgroup.subtree_control"
        } else {
            "run as root, or under `systemd-run --user --scope`, which has that controller from systemd 252"
        };
        return Err(Refusal::unavailable("no cgroup within reach hands down the cpu controller", remedy).into());
    }
    note_use(context.run_dir)?;
    Ok(Box::new(Cgroup { parents, quota, raised: Vec::new() }))
}

/// The quota of `--cpu-quota`, in the whole microseconds that the kernel takes.
pub fn quota_asked_for(context: &Context) -> Option<Quota> {
    let allowed = QUOTA_PERIOD.as_micros() as f64 * context.options.cpu_quota_pct? / 100.0;
    Some(Quota { allowed: Duration::from_micros(allowed.round() as u64), period: QUOTA_PERIOD })
}

/// On v2 a cgroup with processes cannot hand controllers down, so ours goes under the nearest one that does.
/// It never goes above a limit that binds this process, or above the cgroups that this user may change.
fn parent_for(place: &Place, may_write: impl Fn(&Path) -> bool) -> &Path {
    if place.version == Version::One {
        return &place.dir;
    }
    let mut within_reach = Vec::new();
    for dir in place.ancestors().take_while(|dir| may_write(dir)) {
        within_reach.push(dir);
        if is_limited(dir) {
            break;
        }
    }
    let with_cpu = within_reach.iter().find(|dir| hands_down_cpu(dir));
    // systemd before 252 gives a user only the memory and pids controllers.
    let with_any = || within_reach.iter().find(|dir| !handed_down(dir).trim().is_empty());
    with_cpu.or_else(with_any).copied().unwrap_or(&place.dir)
}

fn may_write(dir: &Path) -> bool {
    eaccess(dir, AccessFlags::W_OK).is_ok()
}

fn handed_down(dir: &Path) -> String {
    fs::read_to_string(dir.join("cgroup.subtree_control")).unwrap_or_default()
}

fn is_limited(dir: &Path) -> bool {
    let limits = ["cpu.max", "memory.max", "memory.high"].map(|file| fs::read_to_string(dir.join(file)));
    limits.iter().flatten().any(|limit| !limit.starts_with("max"))
}

fn hands_down_cpu(dir: &Path) -> bool {
    handed_down(dir).split_whitespace().any(|controller| controller == "cpu")
}

impl Fence for Cgroup {
    fn raise(&mut self, context: &Context, _: &mut Launch) -> Result<Plans> {
        let name = context.run_dir.fresh_name();
        for (_, parent) in &self.parents {
            let refusal = |error| {
                Refusal::unavailable(
                    format!("cannot make a cgroup in {}: {error}", parent.display()),
                    for_privilege(REMEDY),
                )
            };
            fs::create_dir(parent.join(&name)).map_err(refusal)?;
            self.raised.push(parent.join(&name));
        }
        if let Some(quota) = self.quota {
            let (version, _) = self.parents[0];
            version.set_quota(&self.raised[0], quota).context("cannot set the CPU quota")?;
        }
        Plans::fenced(&Group { dirs: self.raised.clone(), has_quota: self.quota.is_some() })
    }

    fn describe(&self, _: &Context, shape: &mut FenceShape) {
        let (version, first) = &self.parents[0];
        let version = match version {
            Version::One => "v1",
            Version::Two if hands_down_cpu(first) => "v2",
            Version::Two => "v2, without the cpu controller",
        };
        let parents: Vec<_> = self.parents.iter().map(|(_, parent)| parent.display().to_string()).collect();
        shape.set("cgroup version", version);
        shape.set("cgroup parents", parents.join(", "));
        shape.set("cpu quota", self.quota.map_or("none".to_owned(), |quota| quota.to_string()));
    }

    fn lower(&mut self, _: &Context, _: &mut Phases) -> Result<()> {
        self.raised.drain(..).try_for_each(|dir| remove(&dir))
    }
}

/// The cgroup that a worker joins.
#[derive(Serialize, Deserialize)]
struct Group {
    /// One in each hierarchy.
    dirs: Vec<PathBuf>,
    has_quota: bool,
}

mod inside {
    use anyhow::{Context as _, Result};

    use super::{Group, Place, REMEDY, for_privilege};
    use crate::fence::wire::{Proof, Refusal};

    pub(super) fn join(group: Group) -> Result<Proof> {
        for dir in &group.dirs {
            let refusal = |error| {
                Refusal::unavailable(format!("the worker cannot join its cgroup: {error}"), for_privilege(REMEDY))
            };
            std::fs::write(dir.join("cgroup.procs"), "0").map_err(refusal)?;
        }
        let place = Place::of("cpu").filter(|place| place.dir == group.dirs[0]);
        let place = place.context("/proc/self/cgroup does not name the new cgroup")?;
        let mut proof = vec!["/proc/self/cgroup names the new cgroup".to_owned()];
        if group.has_quota {
            let quota = place.quota().context("the quota does not read back")?;
            proof.push(format!("its quota reads back as {quota}"));
        }
        Ok(proof)
    }
}

/// Must come before anything, isoprof or a runtime, makes a cgroup in the run's name.
pub fn note_use(run_dir: &RunDir) -> io::Result<()> {
    fs::write(run_dir.path().join(NOTE), "")
}

pub fn sweep(run_dir: &RunDir) -> Result<Vec<String>> {
    if !run_dir.path().join(NOTE).exists() {
        return Ok(Vec::new());
    }
    let mut removed = Vec::new();
    for mount in hierarchy::mounts() {
        if !matches!(mount.fs_type.as_str(), "cgroup" | "cgroup2") {
            continue;
        }
        for group in groups_within(&mount.mount_point) {
            let name = group.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with(run_dir.name()) {
                groups_within(&group).iter().rev().try_for_each(|inner| remove(inner))?;
                removed.push(format!("cgroup {}", group.display()));
            }
        }
    }
    Ok(removed)
}

/// `top` and every cgroup below it, each before its own children.
fn groups_within(top: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(top).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_dir()).map(|entry| entry.into_path()).collect()
}

fn kill_members(dir: &Path) {
    let members = fs::read_to_string(dir.join("cgroup.procs")).unwrap_or_default();
    for pid in members.lines().filter_map(|line| line.parse().ok()) {
        // A member of another pid namespace is listed as 0, which would mean our own process group.
        if pid > 0 {
            let _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
        }
    }
}

/// Removes a cgroup of ours, after ending whatever the user's command left running in it.
fn remove(dir: &Path) -> Result<()> {
    let began = Instant::now();
    loop {
        match fs::remove_dir(dir) {
            Err(error) if error.kind() == ErrorKind::ResourceBusy => {
                ensure!(began.elapsed() < Duration::from_secs(5), "the cgroup {} stays busy", dir.display());
                kill_members(dir);
                std::thread::sleep(Duration::from_millis(1));
            }
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            outcome => return outcome.with_context(|| format!("cannot remove the cgroup {}", dir.display())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_goes_where_this_user_may_make_one() {
        let top = tempfile::tempdir().unwrap();
        let users_own = top.path().join("user@1000.service");
        let slice = users_own.join("app.slice");
        let place = Place { version: Version::Two, dir: slice.join("run.scope"), mount_point: top.path().into() };
        fs::create_dir_all(&place.dir).unwrap();
        for (dir, controllers) in [(top.path(), "cpu memory pids"), (&users_own, "memory"), (&slice, "memory")] {
            fs::write(dir.join("cgroup.subtree_control"), controllers).unwrap();
        }
        assert_eq!(parent_for(&place, |_| true), top.path());
        assert_eq!(parent_for(&place, |dir| dir.starts_with(&users_own)), slice);
        fs::write(users_own.join("memory.max"), "4096\n").unwrap();
        assert_eq!(parent_for(&place, |_| true), slice);
    }
}
