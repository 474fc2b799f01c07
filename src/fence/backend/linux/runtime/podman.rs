//! `podman`: its default confinement, with a store of its own so that the user's is never touched.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use nix::sys::signal::{Signal, kill};
use nix::sys::statfs::{OVERLAYFS_SUPER_MAGIC, statfs};
use nix::unistd::{Pid, geteuid};
use serde_json::Value;

use super::super::{cgroup, hierarchy, processes};
use super::contained::{self, Outside};
use super::engine::{self, Engine};
use super::root::{FilesOn, Root};
use super::setup;
use super::tool::Tool;
use crate::Watch;
use crate::fence::backend::context::Context;
use crate::fence::backend::fence::{Backend, Fence, Hidden, Plans};
use crate::fence::backend::launch::{Launch, Launcher};
use crate::fence::wire::Quota;
use crate::record::{FenceShape, RuntimeSetup};
use crate::sys::scratch::RunDir;

pub const BACKEND: Backend = Backend { prepare, enter: contained::enter };

/// These need neither a journal nor a mount that lasts beyond a container.
const OPTIONS: [&str; 2] = ["--storage-driver=vfs", "--events-backend=none"];
const DEPARTURES: [&str; 3] = [
    "--rootfs DIR:O: its overlay is on one directory and not on an image, in a store of its own under TMPDIR",
    "--events-backend=none: it logs no events",
    "the machine's containers.conf is not read, and its locks are files",
];
// Where `podman info` gives these.
const VERSION: &str = "/version/Version";
const RUNTIME: &str = "/host/ociRuntime/version";
const SECCOMP_PROFILE: &str = "/host/security/seccompProfilePath";
const CONFIGURATION: &str = "containers.conf";
/// Podman 4.3 takes at most 50 characters for its `--runroot`.
const LONGEST_TMPDIR: usize = 29;

struct Podman {
    run: Tool,
    info: Value,
    outside: Outside,
    setup: RuntimeSetup,
    quota: Option<Quota>,
    has_own_profile: bool,
    container: String,
    /// The value of `--rootfs`.
    root: OsString,
}

fn remedy(run_dir: &RunDir) -> &'static str {
    let is_too_long = run_dir.path().parent().is_some_and(|tmp| tmp.as_os_str().len() > LONGEST_TMPDIR);
    if is_too_long {
        "set TMPDIR to a path of at most 29 characters"
    } else {
        "see that `podman run` works for this user, and that TMPDIR can hold an overlay, as ext4, XFS and tmpfs can"
    }
}

/// It stands in for XDG_RUNTIME_DIR, where podman would share the user's pause process and crun would leave a
/// directory.
fn runtime_dir(run_dir: &RunDir) -> PathBuf {
    run_dir.path().join("x")
}

/// Makes that directory, with links to the sockets through which podman asks the user's systemd for a cgroup.
fn make_runtime_dir(run_dir: &RunDir) -> Result<()> {
    let dir = runtime_dir(run_dir);
    if dir.exists() {
        return Ok(());
    }
    DirBuilder::new().mode(0o700).create(&dir)?;
    let Some(users_own) = std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from) else { return Ok(()) };
    for name in ["bus", "systemd"] {
        symlink(users_own.join(name), dir.join(name))?;
    }
    Ok(())
}

/// Podman has systemd make its cgroups wherever it can. Without root, there is no other way to get one.
fn can_use_systemd(run_dir: &RunDir) -> bool {
    let is_running = Path::new("/run/systemd/system").is_dir();
    let has_session = runtime_dir(run_dir).join("bus").exists() && !hierarchy::is_hybrid();
    is_running && (geteuid().is_root() || has_session)
}

fn store(run_dir: &RunDir) -> PathBuf {
    run_dir.path().join("podman")
}

fn tool(run_dir: &RunDir) -> Result<Tool> {
    let store = store(run_dir);
    let mut podman = Tool::find("podman", "podman")?.with(OPTIONS);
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
    podman.environment.push(("XDG_RUNTIME_DIR", runtime_dir(run_dir).into()));
    if !can_use_systemd(run_dir) {
        podman = podman.with(["--cgroup-manager=cgroupfs"]);
    }
    if needs_runc() {
        podman = podman.with(["--runtime=runc"]);
    }
    Ok(podman)
}

/// crun, its first choice, refuses a machine that has both versions of cgroups mounted.
fn needs_runc() -> bool {
    hierarchy::is_hybrid() && which::which("runc").is_ok()
}

pub fn open(context: &Context, files: FilesOn) -> Result<Engine> {
    let run_dir = context.run_dir;
    make_runtime_dir(run_dir)?;
    let podman = tool(run_dir)?;
    contained::note_use(run_dir)?;
    fs::create_dir_all(store(run_dir))?;
    // By default every store takes its locks from one pool in /dev/shm.
    fs::write(store(run_dir).join(CONFIGURATION), "[engine]\nlock_type = \"file\"\n")?;
    let info = podman.ask(context, &["info", "--format=json"], remedy(run_dir))?;
    let info: Value = serde_json::from_str(&info).context("`podman info` did not answer in JSON")?;

    let setup = setup_of(context, &info, files);
    let mut engine = Engine::new(context, podman, info, setup)?;
    if engine.info.pointer("/host/security/selinuxEnabled") == Some(&Value::Bool(true)) {
        engine.leave_out_selinux();
    }
    if geteuid().is_root() && !can_use_systemd(run_dir) {
        // Its default parent would stay behind.
        engine.options.push(format!("--cgroup-parent=/{}", run_dir.name()).into());
    }
    Ok(engine)
}

fn prepare(context: &Context) -> Result<Box<dyn Fence>> {
    // An overlay cannot keep its upper layer on another, as it would have to where TMPDIR is in a container's root.
    let can_overlay = statfs(context.run_dir.path())?.filesystem_type() != OVERLAYFS_SUPER_MAGIC;
    let files = if can_overlay { FilesOn::OwnRoot } else { FilesOn::Volume }.unless_a_command(context);
    let mut engine = open(context, files)?;
    let outside = Outside::survey(context, Launcher::Runtime, files)?;
    let root = Root::plan(context)?;
    let run = engine.run_command(&root)?;
    let mut root = root.lay_out(context)?.into_os_string();
    if can_overlay {
        root.push(":O");
    }
    let Engine { info, setup, .. } = engine;
    let quota = cgroup::quota_asked_for(context);
    let has_own_profile = context.options.seccomp_profile.is_none();
    Ok(Box::new(Podman { run, info, outside, setup, quota, has_own_profile, container: String::new(), root }))
}

/// The file from which it builds its default filter.
pub fn seccomp_profile(info: &Value) -> Option<PathBuf> {
    told(info, SECCOMP_PROFILE).map(PathBuf::from)
}

fn setup_of(context: &Context, info: &Value, files: FilesOn) -> RuntimeSetup {
    let version = told(info, VERSION).unwrap_or("of an unknown version");
    let runtime = told(info, RUNTIME).unwrap_or("its default runtime");
    let mut setup = setup::begin_with_options(context, format!("Podman {version} on {runtime}"), files);
    setup.departures.extend(DEPARTURES.map(str::to_owned));
    if !can_use_systemd(context.run_dir) {
        let outcome = if setup.rootless { "it has no cgroup of its own" } else { "it makes its cgroup itself" };
        setup.departures.push(format!("--cgroup-manager=cgroupfs: systemd is out of reach, so {outcome}"));
    }
    if needs_runc() {
        setup.departures.push("--runtime=runc: crun refuses hybrid cgroups".to_owned());
    }
    setup
}

/// The first line of one of the answers of `podman info`.
fn told<'a>(info: &'a Value, pointer: &str) -> Option<&'a str> {
    info.pointer(pointer)?.as_str()?.lines().next()
}

impl Fence for Podman {
    fn raise(&mut self, context: &Context, launch: &mut Launch) -> Result<Plans> {
        self.container = context.run_dir.fresh_name();
        let run = self.run.clone().with_option("--name", &self.container).with_option("--rootfs", &self.root);
        launch.prefix(run.words);
        launch.environment = run.environment;
        self.outside.keep_out(context, launch, remedy(context.run_dir))
    }

    fn disclose(&self, hidden: &mut Hidden) {
        hidden.quota_asked_for = self.quota;
        if self.has_own_profile {
            hidden.seccomp_profile = seccomp_profile(&self.info);
        }
    }

    fn describe(&self, _: &Context, shape: &mut FenceShape) {
        let mut answers = vec![
            ("version", VERSION),
            ("runtime", RUNTIME),
            ("capabilities", "/host/security/capabilities"),
            ("cgroup manager", "/host/cgroupManager"),
        ];
        if self.has_own_profile {
            answers.push(("seccomp profile", SECCOMP_PROFILE));
        }
        for (name, pointer) in answers {
            if let Some(line) = told(&self.info, pointer) {
                shape.set(name, line);
            }
        }
        shape.set("options", [&OPTIONS[..], &engine::RUN].concat().join(" "));
        shape.runtime = Some(self.setup.clone());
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
    // Podman keeps its id in the first file before 4.5, and in the second since.
    let files = [store(run_dir).join("tmp/pause.pid"), runtime_dir(run_dir).join("libpod/tmp/pause.pid")];
    let noted = files.iter().find_map(|file| fs::read_to_string(file).ok())?;
    let pid: i32 = noted.trim().parse().ok()?;
    let process = processes::running().into_iter().find(|process| process.pid == pid)?;
    // The id may have gone to another program since.
    let is_podmans = process.name.starts_with("catatonit") || process.name.starts_with("podman");
    is_podmans.then_some(process)
}
