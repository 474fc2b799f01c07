//! `docker`: its default confinement, around an empty image that is imported for the run.

use std::fs::{self, File};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::unistd::{getegid, geteuid, getgroups};
use serde_json::Value;

use super::Outside;
use super::root::Root;
use super::tool::Tool;
use crate::fence::backend::fence::{Backend, Context, Fence, Launch, Launcher};
use crate::fence::backend::os::processes::{self, Running};
use crate::record::{Daemon, FenceShape, Gap};
use crate::sys::scratch::RunDir;

pub const BACKEND: Backend = Backend { name: "docker", launches: true, prepare };

/// Podman takes the same. With no log driver, the worker's replies are not written to disk between blocks.
pub const RUN: [&str; 6] = ["run", "--rm", "--interactive", "--network=none", "--log-driver=none", "--pull=never"];
/// A file in the run's directory with the daemon's address, so that `clean` asks the same daemon.
const NOTE: &str = "docker-host";
const LABEL: &str = "isoprof.run";
const LONGEST_REMOVAL: Duration = Duration::from_secs(10);
const REMEDY: &str = "start dockerd on this machine, join the docker group, or set DOCKER_HOST";

struct Docker {
    run: Tool,
    address: String,
    info: Value,
    image: String,
    outside: Outside,
    id_file: PathBuf,
}

/// This process's own limits. The runtimes' defaults are higher, and fail where they may not be raised.
pub fn limits() -> Result<[String; 2]> {
    let (open_files, most_open_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    // podman lowers its own limit to the number of process ids.
    let processes = getrlimit(Resource::RLIMIT_NPROC)?.0.min(procfs::sys::kernel::pid_max()?.try_into()?);
    Ok([format!("--ulimit=nofile={open_files}:{most_open_files}"), format!("--ulimit=nproc={processes}:{processes}")])
}

fn prepare(context: &Context) -> Result<Box<dyn Fence>> {
    let docker = Tool::find("docker", "Docker")?;
    let version = docker.ask(context, &["version", "--format={{.Server.Version}}"], REMEDY)?;
    let info = docker.ask(context, &["info", "--format={{json .}}"], REMEDY)?;
    let info: Value =
        serde_json::from_str(&info).with_context(|| format!("Docker {version} did not answer in JSON"))?;
    let address = match std::env::var("DOCKER_HOST") {
        Ok(address) if !address.is_empty() => address,
        _ => docker.ask(context, &["context", "inspect", "--format={{.Endpoints.docker.Host}}"], REMEDY)?,
    };
    let (root, outside) = (Root::plan(context)?, Outside::survey(context, Launcher::Runtime)?);
    fs::write(context.run_dir.path().join(NOTE), &address)?;
    let image = import(&docker, &root, context)?;
    let mut run = docker.with(RUN).with(limits()?).with(root.mount_options()?);
    run = run.with([format!("--label={LABEL}={}", context.run_dir.name())]);
    // A daemon that runs as root would make the worker root too, which is more than its caller is.
    if !geteuid().is_root() && !security_options(&info).any(|option| option.contains("name=rootless")) {
        run = run.with([format!("--user={}:{}", geteuid(), getegid()), "--security-opt=no-new-privileges".to_owned()]);
        run = run.with(getgroups()?.iter().map(|group| format!("--group-add={group}")));
    }
    Ok(Box::new(Docker { run, address, info, image, outside, id_file: PathBuf::new() }))
}

fn import(docker: &Tool, root: &Root, context: &Context) -> Result<String> {
    let dir = root.lay_out(context)?;
    let path = dir.with_extension("tar");
    let mut archive = tar::Builder::new(File::create_new(&path)?);
    archive.follow_symlinks(false);
    archive.append_dir_all(".", &dir)?;
    archive.finish()?;
    let image = format!("{}:{}", context.run_dir.name(), crate::sys::scratch::random_name(6));
    docker.ask(context, &["import", path.to_str().context("TMPDIR is not UTF-8")?, &image], REMEDY)?;
    Ok(image)
}

fn security_options(info: &Value) -> impl Iterator<Item = &str> {
    info["SecurityOptions"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

impl Fence for Docker {
    fn raise(&mut self, context: &Context, launch: &mut Launch) -> Result<()> {
        self.id_file = context.run_dir.path().join(context.run_dir.fresh_name());
        launch.prefix(self.run.clone().with(["--cidfile"]).with([&self.id_file]).with([&self.image]).words);
        self.outside.keep_out(launch, REMEDY);
        Ok(())
    }

    fn describe(&self, context: &Context, shape: &mut FenceShape) {
        for (name, key) in [("version", "ServerVersion"), ("runtime", "DefaultRuntime"), ("storage driver", "Driver")] {
            if let Some(value) = self.info[key].as_str() {
                shape.set(name, value);
            }
        }
        shape.set("security options", security_options(&self.info).collect::<Vec<_>>().join(" "));
        shape.set("options", RUN.join(" "));
        Root::describe(context, shape);
        shape.daemons = self.daemons();
        if shape.daemons.is_empty() {
            shape.gaps.push(Gap::absent("daemons", "its dockerd was not found among this machine's processes"));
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
        // The one that is known to be right, or else the only one of that name.
        let find = |name: &str, known: &dyn Fn(&Running) -> bool| {
            let named: Vec<_> = all.iter().filter(|process| process.name == name).collect();
            named.iter().find(|process| known(process)).or(named.first().filter(|_| named.len() == 1)).copied()
        };
        let socket = self.address.strip_prefix("unix://").and_then(|path| UnixStream::connect(path).ok());
        let listener = socket.and_then(|socket| getsockopt(&socket, PeerCredentials).ok()).map(|peer| peer.pid());
        let Some(dockerd) = find("dockerd", &|process| Some(process.pid) == listener) else { return Vec::new() };
        let daemons = [dockerd].into_iter().chain(find("containerd", &|process| process.parent == dockerd.pid));
        daemons.map(|process| Daemon { name: process.name.clone(), resident_bytes: process.resident }).collect()
    }
}

pub fn sweep(run_dir: &RunDir) -> Result<Vec<String>> {
    // An empty note is from a run that ended before it could make anything.
    let Some(address) = fs::read_to_string(run_dir.path().join(NOTE)).ok().filter(|address| !address.is_empty()) else {
        return Ok(Vec::new());
    };
    let docker = Tool::find("docker", "Docker")?.with(["--host", &address]);
    let containers = ["ps", "--all", "--quiet", &format!("--filter=label={LABEL}={}", run_dir.name())];
    let images = ["images", "--format={{.Repository}}:{{.Tag}}", run_dir.name()];
    let mut removed = remove_listed(&docker, "container", &containers, &["rm", "--force"])?;
    removed.extend(remove_listed(&docker, "image", &images, &["rmi"])?);
    Ok(removed)
}

/// The daemon refuses to remove a container that it is removing already, so a refusal counts only if the thing stays.
fn remove_listed(docker: &Tool, kind: &str, list: &[&str], remove: &[&str]) -> Result<Vec<String>> {
    let mut removed = Vec::new();
    for name in docker.tidy(list)?.lines() {
        let began = Instant::now();
        while let Err(error) = docker.tidy(&[remove, &[name]].concat()) {
            if !docker.tidy(list)?.lines().any(|listed| listed == name) {
                break;
            } else if began.elapsed() > LONGEST_REMOVAL {
                return Err(error);
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        removed.push(format!("docker {kind} {name}"));
    }
    Ok(removed)
}
