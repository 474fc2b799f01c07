//! `podman`: its default confinement, with a store of its own so that the user's is never touched.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, geteuid};
use serde_json::Value;

use super::root::Root;
use super::tool::Tool;
use super::{Outside, SECCOMP_PROFILE, docker};
use crate::fence::backend::fence::{Backend, Context, Fence, Launch, Launcher};
use crate::fence::backend::os::{hierarchy, processes};
use crate::record::FenceShape;
use crate::sys::scratch::RunDir;

pub const BACKEND: Backend = Backend { name: "podman", launches: true, prepare };

/// These need neither systemd nor a mount that could be left behind.
const OPTIONS: [&str; 3] = ["--storage-driver=vfs", "--cgroup-manager=cgroupfs", "--events-backend=none"];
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
    let mut podman = Tool::find("podman", "podman")?.with(OPTIONS);
    // Podman 4.3 takes at most 50 characters here.
    podman = podman.with(["--runroot"]).with([run_dir.path().join("p")]);
    for (option, dir) in [("--root", "root"), ("--tmpdir", "tmp"), ("--network-config-dir", "net")] {
        podman = podman.with([option]).with([store(run_dir).join(dir)]);
    }
    podman = podman.with([format!("--runtime-flag=root={}", store(run_dir).join("runtime").display())]);
    podman.environment.push(("CONTAINERS_CONF", store(run_dir).join(CONFIGURATION).into()));
    // It runs the package manager to learn versions, and rpm writes to the home directory.
    podman.environment.push(("HOME", store(run_dir).into()));
    // Without a login session, it would make directories of its own in the caller's.
    podman.environment.push(("TMPDIR", store(run_dir).into()));
    // crun, its first choice, refuses a machine that has both versions of cgroups mounted.
    let mounts = hierarchy::mounts();
    let hybrid = ["cgroup", "cgroup2"].iter().all(|version| mounts.iter().any(|mount| mount.fs_type == *version));
    Ok(podman.with((hybrid && which::which("runc").is_ok()).then_some("--runtime=runc")))
}

fn prepare(context: &Context) -> Result<Box<dyn Fence>> {
    let (podman, outside) = (tool(context.run_dir)?, Outside::survey(context, Launcher::Runtime)?);
    fs::create_dir_all(store(context.run_dir))?;
    // By default every store takes its locks from one pool in /dev/shm.
    fs::write(store(context.run_dir).join(CONFIGURATION), "[engine]\nlock_type = \"file\"\n")?;
    let info = podman.ask(context, &["info", "--format=json"], REMEDY)?;
    let info = serde_json::from_str(&info).context("`podman info` did not answer in JSON")?;
    let root = Root::plan(context)?;
    let mut run = podman.with(docker::RUN).with(docker::limits()?).with(root.mount_options()?);
    if geteuid().is_root() {
        // Its default parent would stay behind.
        run = run.with([format!("--cgroup-parent=/{}", context.run_dir.name())]);
    }
    Ok(Box::new(Podman { run, info, outside, container: String::new(), root: root.lay_out(context)? }))
}

impl Fence for Podman {
    fn raise(&mut self, context: &Context, launch: &mut Launch) -> Result<()> {
        self.container = context.run_dir.fresh_name();
        launch.prefix(self.run.clone().with(["--name", &self.container, "--rootfs"]).with([&self.root]).words);
        launch.environment.clone_from(&self.run.environment);
        self.outside.keep_out(launch, REMEDY);
        Ok(())
    }

    fn describe(&self, context: &Context, shape: &mut FenceShape) {
        let told = [
            ("version", "/version/Version"),
            ("runtime", "/host/ociRuntime/version"),
            ("capabilities", "/host/security/capabilities"),
            (SECCOMP_PROFILE, "/host/security/seccompProfilePath"),
        ];
        for (name, pointer) in told {
            if let Some(line) = self.info.pointer(pointer).and_then(Value::as_str).and_then(|text| text.lines().next())
            {
                shape.set(name, line);
            }
        }
        shape.set("configuration", "built-in defaults; the machine's containers.conf is not read");
        shape.set("options", [&OPTIONS[..], &docker::RUN].concat().join(" "));
        Root::describe(context, shape);
    }

    /// conmon leaves its parent, but is told the container's name.
    fn process_mark(&self) -> Option<String> {
        Some(self.container.clone())
    }
}

pub fn sweep(run_dir: &RunDir) -> Result<Vec<String>> {
    let store = store(run_dir);
    let mut removed = Vec::new();
    if fs::read_dir(store.join("root/vfs-containers")).is_ok_and(|entries| entries.flatten().any(|e| e.path().is_dir()))
    {
        let containers = tool(run_dir)?.tidy(&["rm", "--all", "--force"])?;
        removed.extend(containers.lines().map(|id| format!("podman container {id}")));
    }
    // Without root, podman leaves a process to hold its namespaces.
    let pause = fs::read_to_string(store.join("tmp/pause.pid")).ok().and_then(|pid| pid.trim().parse::<i32>().ok());
    let is_pause =
        |p: &processes::Running| Some(p.pid) == pause && ["catatonit", "podman"].iter().any(|n| p.name.starts_with(n));
    if let Some(process) = processes::running().into_iter().find(is_pause) {
        kill(Pid::from_raw(process.pid), Signal::SIGKILL)?;
        removed.push(format!("process {} ({})", process.pid, process.name));
    }
    Ok(removed)
}
