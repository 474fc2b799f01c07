//! `runc`, `crun` and `gvisor`: runtimes that run a bundle, each with the configuration that its own `spec` writes.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde_json::{Value, json};

use super::Outside;
use super::root::Root;
use super::tool::Tool;
use crate::fence::backend::fence::{Backend, Context, Fence, Launch, Launcher};
use crate::record::FenceShape;
use crate::sys::scratch::RunDir;

pub const RUNC: Backend = Backend { name: "runc", launches: true, prepare: |c| RUNTIMES[0].prepare(c) };
pub const CRUN: Backend = Backend { name: "crun", launches: true, prepare: |c| RUNTIMES[1].prepare(c) };
pub const GVISOR: Backend = Backend { name: "gvisor", launches: true, prepare: |c| RUNTIMES[2].prepare(c) };

struct Runtime {
    program: &'static str,
    options: &'static [&'static str],
    launcher: Launcher,
    remedy: &'static str,
}

static RUNTIMES: [Runtime; 3] = [
    Runtime {
        program: "runc",
        options: &[],
        launcher: Launcher::Runtime,
        remedy: "run as root, or allow user namespaces",
    },
    Runtime {
        program: "crun",
        options: &[],
        launcher: Launcher::Runtime,
        remedy: "crun needs cgroups wholly on v1 or v2 (boot with systemd.unified_cgroup_hierarchy=1), \
                 and root or user namespaces",
    },
    Runtime {
        program: "runsc",
        options: &["--network=none", "--ignore-cgroups"],
        launcher: Launcher::Sandbox,
        remedy: "run as root, outside any sandbox that forbids ptrace",
    },
];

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
        Ok(tool.with(["--root"]).with([self.state_dir(run_dir)]).with(self.options))
    }

    fn prepare(&'static self, context: &Context) -> Result<Box<dyn Fence>> {
        let tool = self.tool(context.run_dir)?;
        let (version, root) = (tool.version(context)?, Root::plan(context)?);
        let dir = context.run_dir.path().join(context.run_dir.fresh_name());
        fs::create_dir(&dir)?;
        let mut spec = vec!["spec", "--bundle", dir.to_str().context("TMPDIR is not UTF-8")?];
        if !nix::unistd::geteuid().is_root() && self.launcher == Launcher::Runtime {
            spec.push("--rootless");
        }
        tool.ask(context, &spec, self.remedy)?;
        let mut config: Value = serde_json::from_slice(&fs::read(dir.join("config.json"))?)?;
        let mounts = config.get_mut("mounts").and_then(Value::as_array_mut).context("its spec has no mounts")?;
        mounts.extend(root.binds.iter().map(|bind| {
            let (path, access) = (bind.path.to_string_lossy(), if bind.writable { "rw" } else { "ro" });
            json!({ "type": "bind", "source": path, "destination": path, "options": ["rbind", access] })
        }));
        config["root"]["path"] = root.lay_out(context)?.to_string_lossy().into();
        config["process"]["terminal"] = false.into();
        config["process"]["args"] = Launch::plain(context).argv.iter().map(|word| word.to_string_lossy()).collect();
        fs::write(dir.join("config.json"), config.to_string())?;
        let outside = Outside::survey(context, self.launcher)?;
        Ok(Box::new(Bundle { runtime: self, tool, dir, version, config, outside, container: String::new() }))
    }
}

impl Fence for Bundle {
    fn raise(&mut self, context: &Context, launch: &mut Launch) -> Result<()> {
        self.container = context.run_dir.fresh_name();
        launch.argv = self.tool.clone().with(["run", "--bundle"]).with([&self.dir]).with([&self.container]).words;
        self.outside.keep_out(launch, self.runtime.remedy);
        Ok(())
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
        if let Some(platform) = self.gvisor_platform() {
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
    fn gvisor_platform(&self) -> Option<String> {
        let flags = (self.runtime.launcher == Launcher::Sandbox).then(|| self.tool.help(&["flags"]))??;
        let (_, help) = flags.split_once("-platform ")?;
        Some(help.split_once("(default \"")?.1.split_once('"')?.0.to_owned())
    }
}

pub fn sweep(run_dir: &RunDir) -> Result<Vec<String>> {
    let mut removed = Vec::new();
    for runtime in &RUNTIMES {
        if fs::read_dir(runtime.state_dir(run_dir)).is_ok_and(|mut entries| entries.next().is_some()) {
            let tool = runtime.tool(run_dir)?;
            for container in tool.tidy(&["list", "--quiet"])?.lines() {
                tool.tidy(&["delete", "--force", container])?;
                removed.push(format!("{} container {container}", runtime.program));
            }
        }
    }
    Ok(removed)
}
