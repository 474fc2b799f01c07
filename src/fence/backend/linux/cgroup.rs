//! `cgroup`: a fresh group for each worker, with no limit or with a CPU quota.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::Step;
use super::hierarchy::{self, Place, Version};
use crate::fence::backend::fence::{Backend, Context, Fence, Launch, Phases};
use crate::fence::wire::message::Quota;
use crate::fence::wire::refusal::Refusal;
use crate::record::FenceShape;
use crate::sys::scratch::RunDir;

pub const BACKEND: Backend = Backend { name: "cgroup", launches: false, prepare };

/// Those that account for a container. `cpu` is first, since the quota goes there.
const CONTROLLERS: [&str; 4] = ["cpu", "cpuacct", "memory", "pids"];
/// What Docker and Kubernetes use.
const PERIOD: Duration = Duration::from_millis(100);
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
    let quota = context.options.cpu_quota_pct.map(|pct| Quota { allowed: PERIOD.mul_f64(pct / 100.0), period: PERIOD });
    let mut parents = Vec::new();
    for place in CONTROLLERS.into_iter().filter_map(Place::of) {
        let parent = (place.version, parent_for(&place).to_owned());
        if !parents.contains(&parent) {
            parents.push(parent);
        }
    }
    let Some((version, first)) = parents.first() else {
        return Err(Refusal::unavailable("no cgroup file system is mounted", "mount cgroup2 on /sys/fs/cgroup").into());
    };
    if quota.is_some() && *version == Version::Two && !hands_down_cpu(first) {
        let remedy = "run outside any CPU or memory limit, below a cgroup with +cpu in its cgroup.subtree_control";
        return Err(Refusal::unavailable("no cgroup within reach hands down the cpu controller", remedy).into());
    }
    note_use(context.run_dir)?;
    Ok(Box::new(Cgroup { parents, quota, raised: Vec::new() }))
}

/// On v2 a cgroup with processes cannot hand controllers down, so ours goes under the nearest one that does.
/// It never goes above a limit that binds this process.
fn parent_for(place: &Place) -> &Path {
    let is_limited = |dir: &Path| {
        let limits = ["cpu.max", "memory.max", "memory.high"].map(|file| fs::read_to_string(dir.join(file)));
        limits.iter().flatten().any(|limit| !limit.starts_with("max"))
    };
    let stop = place.ancestors().find(|dir| hands_down_cpu(dir) || is_limited(dir));
    stop.filter(|dir| place.version == Version::Two && hands_down_cpu(dir)).unwrap_or(&place.dir)
}

fn hands_down_cpu(dir: &Path) -> bool {
    fs::read_to_string(dir.join("cgroup.subtree_control")).is_ok_and(|list| list.split_whitespace().any(|c| c == "cpu"))
}

impl Fence for Cgroup {
    fn raise(&mut self, context: &Context, launch: &mut Launch) -> Result<()> {
        let name = context.run_dir.fresh_name();
        for (_, parent) in &self.parents {
            let refusal =
                |error| Refusal::unavailable(format!("cannot make a cgroup in {}: {error}", parent.display()), REMEDY);
            fs::create_dir(parent.join(&name)).map_err(refusal)?;
            self.raised.push(parent.join(&name));
        }
        if let Some(quota) = self.quota {
            self.parents[0].0.set_quota(&self.raised[0], quota).context("cannot set the CPU quota")?;
        }
        launch.steps.push(Step::Cgroup(Group { dirs: self.raised.clone(), quota: self.quota }));
        Ok(())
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

/// One directory in each hierarchy.
#[derive(Clone, Serialize, Deserialize)]
pub struct Group {
    dirs: Vec<PathBuf>,
    quota: Option<Quota>,
}

impl Group {
    pub fn join(self) -> Result<Vec<String>> {
        for dir in &self.dirs {
            let refusal = |error| Refusal::unavailable(format!("the worker cannot join its cgroup: {error}"), REMEDY);
            fs::write(dir.join("cgroup.procs"), "0").map_err(refusal)?;
        }
        let place = Place::of("cpu").filter(|place| place.dir == self.dirs[0]);
        let place = place.context("/proc/self/cgroup does not name the new cgroup")?;
        let mut proof = vec!["/proc/self/cgroup names the new cgroup".to_owned()];
        if self.quota.is_some() {
            proof.push(format!("its quota reads back as {}", place.quota().context("the quota does not read back")?));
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
    for mount in hierarchy::mounts().iter().filter(|mount| matches!(&*mount.fs_type, "cgroup" | "cgroup2")) {
        let groups = |root: &Path, inner_first| {
            let walk = WalkDir::new(root).contents_first(inner_first).into_iter().flatten();
            walk.filter(|entry| entry.file_type().is_dir()).collect::<Vec<_>>()
        };
        let all = groups(&mount.mount_point, false);
        for ours in all.iter().filter(|group| group.file_name().to_string_lossy().starts_with(run_dir.name())) {
            groups(ours.path(), true).iter().try_for_each(|group| remove(group.path()))?;
            removed.push(format!("cgroup {}", ours.path().display()));
        }
    }
    Ok(removed)
}

/// Removes a cgroup of ours, after ending whatever the user's command left running in it.
fn remove(dir: &Path) -> Result<()> {
    let began = Instant::now();
    loop {
        match fs::remove_dir(dir) {
            Err(error) if error.kind() == ErrorKind::ResourceBusy => {
                ensure!(began.elapsed() < Duration::from_secs(5), "the cgroup {} stays busy", dir.display());
                let members = fs::read_to_string(dir.join("cgroup.procs")).unwrap_or_default();
                // A member of another pid namespace is listed as 0, which would mean our own process group.
                for pid in members.lines().filter_map(|pid| pid.parse().ok()).filter(|&pid| pid > 0) {
                    let _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
                }
                std::thread::sleep(Duration::from_millis(1));
            }
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            outcome => return outcome.with_context(|| format!("cannot remove the cgroup {}", dir.display())),
        }
    }
}
