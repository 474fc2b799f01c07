//! `podman`: its default confinement, with a store of its own so that the user's is never touched.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, geteuid};
use serde_json::Value;

use super::super::{hierarchy, processes};
use super::contained::{self, Outside};
use super::engine;
use super::root::Root;
use super::tool::Tool;
use crate::Watch;
use crate::fence::backend::context::Context;
use crate::fence::backend::fence::{Backend, Fence, Hidden, Plans};
use crate::fence::backend::launch::{Launch, Launcher};
use crate::record::FenceShape;
use crate::sys::scratch::RunDir;

pub const BACKEND: Backend = Backend { prepare, enter: contained::enter };

/// These need neither systemd nor a mount that could be left behind.
const OPTIONS: [&str; 3] = ["--storage-driver=vfs", "--cgroup-manager=cgroupfs", "--events-backend=none"];
/// Where `podman info` names its seccomp profile.
const SECCOMP_PROFILE: &str = "/host/security/seccompProfilePath";
const CONFIGURATION: &str = "containers.conf";
const REMEDY: &str =
    "see that `podman run` works for this user, and that the path of TMPDIR is at most 29 characters long";

struct Podman {
    run: Tool,
    info: Value,
    outside: Outside,
    container: String,
    root: PathBuf,
}

fn store(run_dir: &RunDir) -> PathBuf {
    run_dir.path().join("podman")
}

fn tool(run_dir: &RunDir) -> Result<Tool> {
    let store = store(run_dir);
    let mut podman = Tool::find("podman", "podman")?.with(OPTIONS);
    // Podman 4.3 takes at most 50 characters here.
    podman = podman.with_option("--runroot", run_dir.path().join("p"));
    for (option, dir) in [("--root", "root"), ("--tmpdir", "tmp"), ("--network-config-dir", "net")] {
        podman = podman.with_option(option, store.join(dir));
    }
    podman = podman.with([format!("--runtime-flag=root={}", store.join("runtime").display())]);
    podman.environment.push(("CONTAINERS_CONF", store.join(CONFIGURATION).into()));
    // It runs the package manager to learn versions, and rpm writes to the home directory.
    podman.environment.push(("HOME", store.clone().into()));
    // Without a login session, it would make directories of its own in the caller's.
    podman.environment.push(("TMPDIR", store.into()));
    // crun, its first choice, refuses a machine that has both versions of cgroups mounted.
    if has_hybrid_cgroups() && which::which("runc").is_ok() {
        podman = podman.with(["--runtime=runc"]);
    }
    Ok(podman)
}

fn has_hybrid_cgroups() -> bool {
    let mounts = hierarchy::mounts();
    let is_mounted = |fs_type: &str| mounts.iter().any(|mount| mount.fs_type == fs_type);
    is_mounted("cgroup") && is_mounted("cgroup2")
}

fn prepare(context: &Context) -> Result<Box<dyn Fence>> {
    let podman = tool(context.run_dir)?;
    let outside = Outside::survey(context, Launcher::Runtime)?;
    fs::create_dir_all(store(context.run_dir))?;
    // By default every store takes its locks from one pool in /dev/shm.
    fs::write(store(context.run_dir).join(CONFIGURATION), "[engine]\nlock_type = \"file\"\n")?;
    let info = podman.ask(context, &["info", "--format=json"], REMEDY)?;
    let info = serde_json::from_str(&info).context("`podman info` did not answer in JSON")?;
    let root = Root::plan(context)?;
    let mut run = engine::run_command(podman, &root)?;
    if geteuid().is_root() {
        // Its default parent would stay behind.
        run = run.with([format!("--cgroup-parent=/{}", context.run_dir.name())]);
    }
    Ok(Box::new(Podman { run, info, outside, container: String::new(), root: root.lay_out(context)? }))
}

impl Podman {
    /// The first line of one of the answers of `podman info`.
    fn told(&self, pointer: &str) -> Option<&str> {
        self.info.pointer(pointer)?.as_str()?.lines().next()
    }
}

impl Fence for Podman {
    fn raise(&mut self, context: &Context, launch: &mut Launch) -> Result<Plans> {
        self.container = context.run_dir.fresh_name();
        let run = self.run.clone().with_option("--name", &self.container).with_option("--rootfs", &self.root);
        launch.prefix(run.words);
        launch.environment = run.environment;
        self.outside.keep_out(launch, REMEDY)
    }

    fn disclose(&self, hidden: &mut Hidden) {
        hidden.seccomp_profile = self.told(SECCOMP_PROFILE).map(PathBuf::from);
    }

    fn describe(&self, context: &Context, shape: &mut FenceShape) {
        let told = [
            ("version", "/version/Version"),
            ("runtime", "/host/ociRuntime/version"),
            ("capabilities", "/host/security/capabilities"),
            ("seccomp profile", SECCOMP_PROFILE),
        ];
        for (name, pointer) in told {
            if let Some(line) = self.told(pointer) {
                shape.set(name, line);
            }
        }
        shape.set("configuration", "built-in defaults; the machine's containers.conf is not read");
        shape.set("options", [&OPTIONS[..], &engine::RUN].concat().join(" "));
        Root::describe(context, shape);
    }

    /// conmon leaves its parent, but is told the container's name.
    fn process_mark(&self) -> Option<String> {
        Some(self.container.clone())
    }
}

pub fn sweep(run_dir: &RunDir, watch: &dyn Watch) -> Result<Vec<String>> {
    let mut removed = Vec::new();
    if has_containers(run_dir) {
        let containers = tool(run_dir)?.tidy(watch, &["rm", "--all", "--force"])?;
        removed.extend(containers.lines().map(|id| format!("podman container {id}")));
    }
    if let Some(process) = pause_process(run_dir) {
        kill(Pid::from_raw(process.pid), Signal::SIGKILL)?;
        removed.push(format!("process {} ({})", process.pid, process.name));
    }
    Ok(removed)
}

fn has_containers(run_dir: &RunDir) -> bool {
    let Ok(entries) = fs::read_dir(store(run_dir).join("root/vfs-containers")) else { return false };
    entries.flatten().any(|entry| entry.path().is_dir())
}

/// Without root, podman leaves a process to hold its namespaces.
fn pause_process(run_dir: &RunDir) -> Option<processes::Running> {
    let noted = fs::read_to_string(store(run_dir).join("tmp/pause.pid")).ok()?;
    let pid: i32 = noted.trim().parse().ok()?;
    let process = processes::running().into_iter().find(|process| process.pid == pid)?;
    // The id may have gone to another program since.
    let is_podmans = process.name.starts_with("catatonit") || process.name.starts_with("podman");
    is_podmans.then_some(process)
}
