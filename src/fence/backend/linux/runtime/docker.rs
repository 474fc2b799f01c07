//! `docker`: its default confinement, around an empty image that is imported for the run.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::unistd::{getegid, geteuid, getgroups};
use serde_json::Value;
use walkdir::WalkDir;

use super::super::processes::{self, Running};
use super::super::{cgroup, storage};
use super::contained::{self, Outside};
use super::engine::{self, Engine};
use super::root::{FilesOn, Root};
use super::setup;
use super::tool::Tool;
use crate::Watch;
use crate::fence::backend::context::Context;
use crate::fence::backend::fence::{Backend, Fence, Hidden, Plans};
use crate::fence::backend::job::Files;
use crate::fence::backend::launch::{Launch, Launcher};
use crate::fence::wire::{Quota, Refusal};
use crate::record::{Daemon, FenceShape, Field, Gap, RuntimeSetup};
use crate::sys::scratch::{self, RunDir};
use crate::sys::wait::{GaveUp, Wait};

pub const BACKEND: Backend = Backend { prepare, enter: contained::enter };

/// A file in the run's directory with the daemon's address, so that `clean` asks the same daemon.
const NOTE: &str = "docker-host";
const LABEL: &str = "isoprof.run";
const LONGEST_IMPORT: Duration = Duration::from_secs(600);
const LONGEST_REMOVAL: Duration = Duration::from_secs(10);
const REMEDY: &str = "see that dockerd runs on this machine and that you may use its socket, or set DOCKER_HOST";

struct Docker {
    run: Tool,
    address: String,
    info: Value,
    image: String,
    outside: Outside,
    setup: RuntimeSetup,
    quota: Option<Quota>,
    work_root: PathBuf,
    id_file: PathBuf,
}

/// Also returns the daemon's address. `place_files` is given what `docker info` says.
pub fn open(context: &Context, place_files: impl FnOnce(&Value) -> FilesOn) -> Result<(Engine, String)> {
    let docker = Tool::find("docker", "Docker")?;
    let version = docker.ask(context, &["version", "--format={{.Server.Version}}"], REMEDY)?;
    let info = docker.ask(context, &["info", "--format={{json .}}"], REMEDY)?;
    let info: Value =
        serde_json::from_str(&info).with_context(|| format!("Docker {version} did not answer in JSON"))?;
    let address = match std::env::var("DOCKER_HOST") {
        Ok(address) if !address.is_empty() => address,
        _ => docker.ask(context, &["context", "inspect", "--format={{.Endpoints.docker.Host}}"], REMEDY)?,
    };
    check_kernel(&info)?;
    contained::note_use(context.run_dir)?;
    fs::write(context.run_dir.path().join(NOTE), &address)?;

    let runtime = info["DefaultRuntime"].as_str().unwrap_or("its default runtime");
    let mut setup = setup::begin_with_options(context, format!("Docker {version} on {runtime}"), place_files(&info));
    setup.rootless = has_security_option(&info, "name=rootless");
    let mut engine = Engine::new(context, docker, info, setup)?;
    engine.options.push(format!("--label={LABEL}={}", context.run_dir.name()).into());
    if has_security_option(&engine.info, "name=selinux") {
        engine.leave_out_selinux();
    }
    Ok((engine, address))
}

fn prepare(context: &Context) -> Result<Box<dyn Fence>> {
    let (mut files, mut work_root) = (FilesOn::Host, context.work_root());
    let (mut engine, address) = open(context, |info| {
        (files, work_root) = place_the_files(context, info);
        files
    })?;
    let mut root = Root::plan(context)?;
    root.show(&work_root, true);
    let outside = Outside::survey(context, Launcher::Runtime, files)?;
    let image = import(context, &engine.tool, &root.lay_out(context)?)?;
    let mut run = engine.run_command(&root)?;
    let Engine { info, mut setup, .. } = engine;
    // A daemon that runs as root would make the worker root too, which is more than its caller is.
    if !geteuid().is_root() && !setup.rootless {
        run = run.with([format!("--user={}:{}", geteuid(), getegid()), "--security-opt=no-new-privileges".to_owned()]);
        run = run.with(getgroups()?.iter().map(|group| format!("--group-add={group}")));
        setup.departures.push("--user and no-new-privileges: the worker has no more privilege than you".to_owned());
    }
    let quota = cgroup::quota_asked_for(context);
    Ok(Box::new(Docker { run, address, info, image, outside, setup, quota, work_root, id_file: PathBuf::new() }))
}

/// Docker Desktop runs its containers in a virtual machine, which has neither the host's kernel nor its files.
fn check_kernel(info: &Value) -> Result<()> {
    let name = nix::sys::utsname::uname()?;
    let Some(kernel) = info["KernelVersion"].as_str().filter(|kernel| *kernel != name.release()) else { return Ok(()) };
    let reason = format!("the daemon runs on another kernel ({kernel}), as Docker Desktop's does");
    let remedy =
        "use a daemon on this kernel, or measure that one with --wrap 'NAME=docker exec -i CONTAINER' and --worker";
    Err(Refusal::unavailable(reason, remedy).into())
}

/// The container's root is on the daemon's storage, so the host's worker needs a directory there too.
fn place_the_files(context: &Context, info: &Value) -> (FilesOn, PathBuf) {
    if context.job.files == Files::Host {
        return (FilesOn::Host, context.work_root());
    }
    let daemons_dir = info["DockerRootDir"].as_str().map(Path::new);
    match daemons_dir.and_then(|dir| storage::work_root_beside(context, dir)) {
        Some(work_root) => (FilesOn::OwnRoot, work_root),
        None => (FilesOn::Volume, context.work_root()),
    }
}

/// Makes an image of `dir`, and returns its name.
pub fn import(context: &Context, docker: &Tool, dir: &Path) -> Result<String> {
    let path = context.run_dir.path().join(context.run_dir.fresh_name());
    let mut archive = tar::Builder::new(BufWriter::new(File::create_new(&path)?));
    archive.follow_symlinks(false);
    archive.sparse(false);
    for entry in WalkDir::new(dir).min_depth(1) {
        ensure!(!context.watch.stop_requested(), GaveUp::Interrupted);
        let entry = entry?;
        archive.append_path_with_name(entry.path(), entry.path().strip_prefix(dir)?)?;
    }
    archive.into_inner()?.flush()?;
    let image = format!("{}:{}", context.run_dir.name(), scratch::random_name(6));
    let import = ["import", path.to_str().context("TMPDIR is not UTF-8")?, &image];
    docker.ask_within(LONGEST_IMPORT, context, &import, REMEDY)?;
    fs::remove_file(path)?;
    Ok(image)
}

fn security_options(info: &Value) -> impl Iterator<Item = &str> {
    info["SecurityOptions"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn has_security_option(info: &Value, wanted: &str) -> bool {
    security_options(info).any(|option| option.split(',').any(|part| part == wanted))
}

impl Fence for Docker {
    fn raise(&mut self, context: &Context, launch: &mut Launch) -> Result<Plans> {
        self.id_file = context.run_dir.path().join(context.run_dir.fresh_name());
        let run = self.run.clone().with_option("--cidfile", &self.id_file).with([&self.image]);
        launch.prefix(run.words);
        launch.work_root.clone_from(&self.work_root);
        self.outside.keep_out(context, launch, REMEDY)
    }

    fn disclose(&self, hidden: &mut Hidden) {
        hidden.quota_asked_for = self.quota;
    }

    fn describe(&self, _: &Context, shape: &mut FenceShape) {
        for (name, key) in [("version", "ServerVersion"), ("runtime", "DefaultRuntime"), ("storage driver", "Driver")] {
            if let Some(value) = self.info[key].as_str() {
                shape.set(name, value);
            }
        }
        shape.set("security options", security_options(&self.info).collect::<Vec<_>>().join(" "));
        shape.set("options", engine::RUN.join(" "));
        shape.runtime = Some(self.setup.clone());
        shape.daemons = self.daemons();
        if shape.daemons.is_empty() {
            shape.gaps.push(Gap::absent(Field::Daemons, "its dockerd was not found among this machine's processes"));
        }
    }

    /// The daemon's shim is told the container's id.
    fn process_mark(&self) -> Option<String> {
        fs::read_to_string(&self.id_file).ok().filter(|id| !id.is_empty())
    }
}

impl Docker {
    fn daemons(&self) -> Vec<Daemon> {
        let all = processes::running();
        let listener = self.listener();
        let Some(dockerd) = find(&all, "dockerd", |process| Some(process.pid) == listener) else { return Vec::new() };
        let containerd = find(&all, "containerd", |process| process.parent == dockerd.pid);
        let daemons = [dockerd].into_iter().chain(containerd);
        daemons.map(|process| Daemon { name: process.name.clone(), resident_bytes: process.resident }).collect()
    }

    /// The id of the process behind the daemon's socket.
    fn listener(&self) -> Option<i32> {
        let path = self.address.strip_prefix("unix://")?;
        let socket = UnixStream::connect(path).ok()?;
        let peer = getsockopt(&socket, PeerCredentials).ok()?;
        Some(peer.pid())
    }
}

/// Among the processes called `name`, the one that is known to be right, or else the only one.
fn find<'a>(all: &'a [Running], name: &str, is_right: impl Fn(&Running) -> bool) -> Option<&'a Running> {
    let named: Vec<_> = all.iter().filter(|process| process.name == name).collect();
    match named[..] {
        [only] => Some(only),
        _ => named.into_iter().find(|process| is_right(process)),
    }
}

pub fn sweep(run_dir: &RunDir, watch: &dyn Watch) -> Result<Vec<String>> {
    let address = fs::read_to_string(run_dir.path().join(NOTE)).unwrap_or_default();
    // An empty note is from a run that ended before it could make anything.
    if address.is_empty() {
        return Ok(Vec::new());
    }
    let docker = Tool::find("docker", "Docker")?.with_option("--host", &address);
    let containers = ["ps", "--all", "--quiet", &format!("--filter=label={LABEL}={}", run_dir.name())];
    let images = ["images", "--format={{.Repository}}:{{.Tag}}", run_dir.name()];
    let kinds: [(&str, &[&str], &[&str]); 2] =
        [("container", &containers, &["rm", "--force"]), ("image", &images, &["rmi"])];
    let mut removed = Vec::new();
    for (kind, list, remove) in kinds {
        for name in docker.tidy(watch, list)?.lines() {
            remove_listed(&docker, watch, name, list, remove)?;
            removed.push(format!("docker {kind} {name}"));
        }
    }
    Ok(removed)
}

/// The daemon refuses to remove a container that it is removing already, so a refusal counts only if the thing stays.
fn remove_listed(docker: &Tool, watch: &dyn Watch, name: &str, list: &[&str], remove: &[&str]) -> Result<()> {
    let remove = [remove, &[name]].concat();
    let mut retries = Wait::new(&(), LONGEST_REMOVAL);
    loop {
        let Err(error) = docker.tidy(watch, &remove) else { return Ok(()) };
        if GaveUp::behind(&error) == Some(GaveUp::Interrupted) {
            return Err(error);
        }
        let stays = docker.tidy(watch, list)?.lines().any(|listed| listed == name);
        if !stays {
            return Ok(());
        }
        if retries.check().is_err() {
            return Err(error);
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}
