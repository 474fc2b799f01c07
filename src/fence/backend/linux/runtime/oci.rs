//! `runc`, `crun` and `gvisor`: runtimes that run a bundle, each with the configuration that its own `spec` writes.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use procfs::process::Process;
use serde_json::{Value, json};

use super::super::cgroup;
use super::super::hierarchy::{self, Place};
use super::super::remedy::for_privilege;
use super::super::seccomp::RuntimeProfile;
use super::contained::{self, Outside};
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

pub const RUNC: Backend = Backend { prepare: |context| RUNC_RUNTIME.prepare(context), enter: contained::enter };
pub const CRUN: Backend = Backend { prepare: |context| CRUN_RUNTIME.prepare(context), enter: contained::enter };
pub const GVISOR: Backend = Backend { prepare: |context| RUNSC_RUNTIME.prepare(context), enter: contained::enter };

pub const CONFIG: &str = "config.json";
const ROOTLESS_REMEDY: &str = "run as root, or allow user namespaces";
const ROOTLESS_QUOTA_REMEDY: &str = "run as root, or in a login session under systemd 252 or later with cgroup v2";

pub struct Runtime {
    program: &'static str,
    /// For a worker, which needs no network.
    options: &'static [&'static str],
    launcher: Launcher,
    remedy: fn() -> &'static str,
}

pub static RUNC_RUNTIME: Runtime =
    Runtime { program: "runc", options: &[], launcher: Launcher::Runtime, remedy: || for_privilege(ROOTLESS_REMEDY) };
pub static CRUN_RUNTIME: Runtime =
    Runtime { program: "crun", options: &[], launcher: Launcher::Runtime, remedy: crun_remedy };
pub static RUNSC_RUNTIME: Runtime = Runtime {
    program: "runsc",
    options: &["--network=none"],
    launcher: Launcher::RuntimeWithKernel,
    remedy: || for_privilege("run as root"),
};

fn crun_remedy() -> &'static str {
    if hierarchy::is_hybrid() {
        "crun needs cgroups wholly on v1 or v2: boot with systemd.unified_cgroup_hierarchy=1"
    } else {
        for_privilege(ROOTLESS_REMEDY)
    }
}

struct Bundle {
    runtime: &'static Runtime,
    tool: Tool,
    dir: PathBuf,
    setup: RuntimeSetup,
    quota: Option<Quota>,
    outside: Outside,
    container: String,
}

/// A runtime, and its default configuration with the user's profile and quota.
pub struct Configured {
    pub tool: Tool,
    pub config: Value,
    pub setup: RuntimeSetup,
    pub quota: Option<Quota>,
    dir: PathBuf,
}

impl Runtime {
    pub fn has_own_kernel(&self) -> bool {
        self.launcher.has_own_kernel()
    }

    /// Its containers' state is kept apart from the machine's own.
    fn state_dir(&self, run_dir: &RunDir) -> PathBuf {
        run_dir.path().join(self.program)
    }

    fn tool(&self, run_dir: &RunDir) -> Result<Tool> {
        let tool = Tool::find(self.program, self.program)?;
        Ok(tool.with_option("--root", self.state_dir(run_dir)))
    }

    fn prepare(&'static self, context: &Context) -> Result<Box<dyn Fence>> {
        let is_gvisor = self.has_own_kernel();
        // gVisor's root has an overlay and a cache of its own, and a bind mount has neither.
        let files = if is_gvisor { FilesOn::OwnRoot } else { FilesOn::PlainDirectory }.unless_a_command(context);
        let maps_its_user = !nix::unistd::geteuid().is_root() && !is_gvisor;
        let Configured { mut tool, mut config, mut setup, quota, dir } =
            self.configure(context, files, maps_its_user)?;
        tool = tool.with(self.options);
        show_the_hosts_files(context, &mut config)?;
        config["process"]["terminal"] = false.into();
        config["process"]["args"] = Launch::plain(context).argv.iter().map(|word| word.to_string_lossy()).collect();
        if is_gvisor {
            setup.departures.push("--network=none: it has only a loopback".to_owned());
        }
        if files == FilesOn::OwnRoot {
            config["root"]["readonly"] = false.into();
            setup.departures.push("its root is writable, as it is under an engine".to_owned());
        }
        if quota.is_some() && setup.rootless {
            tool = tool.with(["--systemd-cgroup"]);
            setup.departures.push("--systemd-cgroup: without root, only systemd can set the quota".to_owned());
        }
        fs::write(dir.join(CONFIG), config.to_string())?;
        let outside = Outside::survey(context, self.launcher, files)?;
        Ok(Box::new(Bundle { runtime: self, tool, dir, setup, quota, outside, container: String::new() }))
    }

    /// With `maps_its_user`, the runtime makes a user namespace itself.
    pub fn configure(&self, context: &Context, files: FilesOn, maps_its_user: bool) -> Result<Configured> {
        let mut tool = self.tool(context.run_dir)?;
        let mut setup = setup::begin_with_options(context, tool.version(context)?, files);
        let dir = context.run_dir.path().join(context.run_dir.fresh_name());
        fs::create_dir(&dir)?;
        let mut spec = vec!["spec", "--bundle", dir.to_str().context("TMPDIR is not UTF-8")?];
        spec.extend(maps_its_user.then_some("--rootless"));
        tool.ask(context, &spec, (self.remedy)())?;
        let mut config: Value = serde_json::from_slice(&fs::read(dir.join(CONFIG))?)?;
        if self.has_own_kernel() {
            setup.platform = gvisor_platform(&tool, context.watch);
        }
        if let Some(profile) = RuntimeProfile::asked_for(context)? {
            config["linux"]["seccomp"] = profile.for_a_bundle;
            if self.has_own_kernel() {
                tool = tool.with(["--oci-seccomp"]);
                setup.departures.push("--oci-seccomp: it would pass over the profile".to_owned());
            }
        }
        let quota = cgroup::quota_asked_for(context);
        if let Some(Quota { allowed, period }) = quota {
            config["linux"]["resources"]["cpu"] = json!({ "quota": allowed.as_micros(), "period": period.as_micros() });
        }
        Ok(Configured { tool, config, setup, quota, dir })
    }
}

/// Gives a configuration a root that is made of the host's own directories.
pub fn show_the_hosts_files(context: &Context, config: &mut Value) -> Result<()> {
    let root = Root::plan(context)?;
    let mounts = config.get_mut("mounts").and_then(Value::as_array_mut).context("its spec has no mounts")?;
    for bind in &root.binds {
        let path = bind.path.to_string_lossy();
        let access = if bind.writable { "rw" } else { "ro" };
        mounts.push(json!({ "type": "bind", "source": path, "destination": path, "options": ["rbind", access] }));
    }
    config["root"]["path"] = root.lay_out(context)?.to_string_lossy().into();
    Ok(())
}

/// How gVisor catches system calls, which is most of its cost. Its default changed from ptrace to systrap.
fn gvisor_platform(runsc: &Tool, watch: &dyn Watch) -> Option<String> {
    let flags = runsc.help(watch, &["flags"])?;
    let (_, help) = flags.split_once("-platform ")?;
    let (_, from_the_default) = help.split_once("(default \"")?;
    let (platform, _) = from_the_default.split_once('"')?;
    Some(platform.to_owned())
}

impl Fence for Bundle {
    fn raise(&mut self, context: &Context, launch: &mut Launch) -> Result<Plans> {
        self.container = context.run_dir.fresh_name();
        let run = self.tool.clone().with(["run"]).with_option("--bundle", &self.dir);
        launch.argv = run.with([&self.container]).words;
        let lacks_a_cgroup = self.quota.is_some() && self.setup.rootless && !self.runtime.launcher.has_own_kernel();
        let remedy = if lacks_a_cgroup { ROOTLESS_QUOTA_REMEDY } else { (self.runtime.remedy)() };
        self.outside.keep_out(context, launch, remedy)
    }

    fn disclose(&self, hidden: &mut Hidden) {
        hidden.quota_asked_for = self.quota;
        if self.quota.is_some() {
            hidden.quota = self.quota_in_force();
        }
    }

    fn describe(&self, _: &Context, shape: &mut FenceShape) {
        shape.set("version", &self.setup.version);
        shape.set("configuration", format!("that of `{} spec`", self.runtime.program));
        if !self.runtime.options.is_empty() {
            shape.set("options", self.runtime.options.join(" "));
        }
        if let Some(platform) = &self.setup.platform {
            shape.set("platform", platform);
        }
        shape.runtime = Some(self.setup.clone());
    }

    fn process_mark(&self) -> Option<String> {
        Some(self.container.clone())
    }
}

impl Bundle {
    /// A worker cannot see its cgroup from inside gVisor, or under a rootless configuration.
    fn quota_in_force(&self) -> Option<Quota> {
        let state = self.tool.tidy(&(), &["state", &self.container]).ok()?;
        let state: Value = serde_json::from_str(&state).ok()?;
        let process = Process::new(state["pid"].as_i64()?.try_into().ok()?).ok()?;
        Place::of_process(&process, "cpu")?.quota()
    }
}

pub fn sweep(run_dir: &RunDir, watch: &dyn Watch) -> Result<Vec<String>> {
    let mut removed = Vec::new();
    for runtime in [&RUNC_RUNTIME, &CRUN_RUNTIME, &RUNSC_RUNTIME] {
        let has_state = fs::read_dir(runtime.state_dir(run_dir)).is_ok_and(|mut entries| entries.next().is_some());
        if !has_state {
            continue;
        }
        let tool = runtime.tool(run_dir)?;
        for container in tool.tidy(watch, &["list", "--quiet"])?.lines() {
            tool.tidy(watch, &["delete", "--force", container])?;
            removed.push(format!("{} container {container}", runtime.program));
        }
    }
    Ok(removed)
}
