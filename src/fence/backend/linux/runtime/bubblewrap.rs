//! `bubblewrap`: every namespace that it can unshare, and no filter.

use anyhow::Result;

use super::super::remedy::for_privilege;
use super::contained::{self, Outside};
use super::root::{FilesOn, Root};
use super::setup;
use super::tool::Tool;
use crate::fence::backend::context::Context;
use crate::fence::backend::fence::{Backend, Fence, Plans};
use crate::fence::backend::launch::{Launch, Launcher};
use crate::record::{FenceShape, RuntimeSetup};

pub const BACKEND: Backend = Backend { prepare, enter: contained::enter };

const OPTIONS: [&str; 5] = ["--unshare-all", "--proc", "/proc", "--dev", "/dev"];
const REMEDY: &str = "run as root, or allow user namespaces";

struct Bubblewrap {
    bwrap: Tool,
    setup: RuntimeSetup,
    outside: Outside,
}

fn prepare(context: &Context) -> Result<Box<dyn Fence>> {
    let bwrap = Tool::find("bwrap", "bubblewrap")?;
    let version = bwrap.version(context)?;
    let bwrap = showing(bwrap.with(OPTIONS), &Root::plan(context)?);
    let files = FilesOn::PlainDirectory.unless_a_command(context);
    let outside = Outside::survey(context, Launcher::Runtime, files)?;
    Ok(Box::new(Bubblewrap { bwrap, setup: setup::begin(version, files), outside }))
}

/// Adds the options that put `root` together.
pub fn showing(mut bwrap: Tool, root: &Root) -> Tool {
    for (path, target) in &root.links {
        bwrap = bwrap.with(["--symlink"]).with([target, path]);
    }
    for bind in &root.binds {
        let option = if bind.writable { "--bind" } else { "--ro-bind" };
        bwrap = bwrap.with([option]).with([&bind.path, &bind.path]);
    }
    bwrap
}

impl Fence for Bubblewrap {
    fn raise(&mut self, context: &Context, launch: &mut Launch) -> Result<Plans> {
        launch.prefix(&self.bwrap.words);
        self.outside.keep_out(context, launch, for_privilege(REMEDY))
    }

    fn describe(&self, _: &Context, shape: &mut FenceShape) {
        shape.set("version", &self.setup.version);
        shape.set("options", OPTIONS.join(" "));
        shape.runtime = Some(self.setup.clone());
    }
}
