//! `runc`, `crun` and `gvisor`: runtimes that run a bundle, each with the configuration that its own `spec` writes.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde_json::{Value, json};

use super::contained::{self, Outside};
use super::root::Root;
use super::tool::Tool;
use crate::Watch;
use crate::fence::backend::context::Context;
use crate::fence::backend::fence::{Backend, Fence, Plans};
use crate::fence::backend::launch::{Launch, Launcher};
use crate::record::FenceShape;
use crate::sys::scratch::RunDir;

pub const RUNC: Backend = Backend { prepare: |context| RUNC_RUNTIME.prepare(context), enter: contained::enter };
pub const CRUN: Backend = Backend { prepare: |context| CRUN_RUNTIME.prepare(context), enter: contained::enter };
pub const GVISOR: Backend = Backend { prepare: |context| RUNSC_RUNTIME.prepare(context), enter: contained::enter };

struct Runtime {
    program: &'static str,
    options: &'static [&'static str],
    launcher: Launcher,
    remedy: &'static str,
}

static RUNC_RUNTIME: Runtime = Runtime {
    program: "runc",
    options: &[],
    launcher: Launcher::Runtime,
    remedy: "run as root, or allow user namespaces",
};
static CRUN_RUNTIME: Runtime = Runtime {
    program: "crun",
    options: &[],
    launcher: Launcher::Runtime,
    remedy: "crun needs cgroups wholly on v1 or v2 (boot with systemd.unified_cgroup_hierarchy=1), \
             and root or user namespaces",
};
static RUNSC_RUNTIME: Runtime = Runtime {
    program: "runsc",
    options: &["--network=none", "--ignore-cgroups"],
    launcher: Launcher::RuntimeWithKernel,
    remedy: "run as root, outside any sandbox that forbids ptrace",
};

struct Bundle {
    runtime: &'static Runtime,
    tool: Tool,
    dir: PathBuf,
    version: String,
    config: Value,
    outside: Outside,
    container: String,
}

impl Runtime {
    /// Its containers' state is kept apart from the machine's own.
    fn state_dir(&self, run_dir: &RunDir) -> PathBuf {
        run_dir.path().join(self.program)
    }

    fn tool(&self, run_dir: &RunDir) -> Result<Tool> {
        let tool = Tool::find(self.program, self.program)?;
        Ok(tool.with_option("--root", self.state_dir(run_dir)).with(self.options))
    }

    fn prepare(&'static self, context: &Context) -> Result<Box<dyn Fence>> {
        let tool = self.tool(context.run_dir)?;
        let version = tool.version(context)?;
        let dir = context.run_dir.path().join(context.run_dir.fresh_name());
        fs::create_dir(&dir)?;
        let mut spec = vec!["spec", "--bundle", dir.to_str().context("TMPDIR is not UTF-8")?];
        if !nix::unistd::geteuid().is_root() && !self.launcher.has_own_kernel() {
            spec.push("--rootless");
        }
        tool.ask(context, &spec, self.remedy)?;
        let config_file = dir.join("config.json");
        let mut config: Value = serde_json::from_slice(&fs::read(&config_file)?)?;
        run_the_worker(context, &mut config)?;
        fs::write(config_file, config.to_string())?;
        let outside = Outside::survey(context, self.launcher)?;
        Ok(Box::new(Bundle { runtime: self, tool, dir, version, config, outside, container: String::new() }))
    }
}

/// Changes a runtime's default configuration just enough to run the worker among the host's files.
fn run_the_worker(context: &Context, config: &mut Value) -> Result<()> {
    let root = Root::plan(context)?;
    let mounts = config.get_mut("mounts").and_then(Value::as_array_mut).context("its spec has no mounts")?;
    for bind in &root.binds {
        let path = bind.path.to_string_lossy();
        let access = if bind.writable { "rw" } else { "ro" };
        mounts.push(json!({ "type": "bind", "source": path, "destination": path, "options": ["rbind", access] }));
    }
    let root_dir = root.lay_out(context)?;
    let worker = Launch::plain(context).argv;
    config["root"]["path"] = root_dir.to_string_lossy().into();
    config["process"]["terminal"] = false.into();
    config["process"]["args"] = worker.iter().map(|word| word.to_string_lossy()).collect();
    Ok(())
}

impl Fence for Bundle {
    fn raise(&mut self, context: &Context, launch: &mut Launch) -> Result<Plans> {
        self.container = context.run_dir.fresh_name();
        let run = self.tool.clone().with(["run"]).with_option("--bundle", &self.dir);
        launch.argv = run.with([&self.container]).words;
        self.outside.keep_out(launch, self.runtime.remedy)
    }

    fn describe(&self, context: &Context, shape: &mut FenceShape) {
        let filter = if self.config["linux"]["seccomp"].is_null() { "no" } else { "a" };
        shape.set("version", &self.version);
        shape.set(
            "configuration",
            format!("that of `{} spec`, which has {filter} seccomp filter", self.runtime.program),
        );
        if !self.runtime.options.is_empty() {
            shape.set("options", self.runtime.options.join(" "));
        }
        if let Some(platform) = self.gvisor_platform(context.watch) {
            shape.set("platform", platform);
        }
        Root::describe(context, shape);
    }

    fn process_mark(&self) -> Option<String> {
        Some(self.container.clone())
    }
}

impl Bundle {
    /// How gVisor catches system calls, which is most of its cost. Its default changed from ptrace to systrap.
    fn gvisor_platform(&self, watch: &dyn Watch) -> Option<String> {
        if !self.runtime.launcher.has_own_kernel() {
            return None;
        }
        let flags = self.tool.help(watch, &["flags"])?;
        let (_, help) = flags.split_once("-platform ")?;
        let (_, from_the_default) = help.split_once("(default \"")?;
        let (platform, _) = from_the_default.split_once('"')?;
        Some(platform.to_owned())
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
