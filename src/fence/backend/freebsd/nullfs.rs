//! nullfs with no jail around it, which `--explain` measures as a layer.

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Step, require_root};
use crate::fence::backend::fence::{Backend, Context, Fence, Launch};
use crate::record::FenceShape;
use crate::sys::jail::{Layout, Root};

pub const BACKEND: Backend = Backend { name: "nullfs", launches: false, prepare };

struct Nullfs(Root);

fn prepare(context: &Context) -> Result<Box<dyn Fence>> {
    require_root("mount nullfs")?;
    let layout = Layout { zfs: context.options.jail.zfs.as_deref(), on_nullfs: true, ..Layout::default() };
    Ok(Box::new(Nullfs(Root::build(context.run_dir, &layout, context.watch)?)))
}

impl Fence for Nullfs {
    fn raise(&mut self, _: &Context, launch: &mut Launch) -> Result<()> {
        let (direct, inside) = self.0.work_dir();
        launch.work_root = direct;
        launch.steps.push(Step::Nullfs(Cross { work_root: self.0.path().join(inside.strip_prefix("/")?) }));
        Ok(())
    }

    fn describe(&self, _: &Context, _: &mut FenceShape) {}
}

/// The worker's part: entering its directory again, through the mount.
#[derive(Clone, Serialize, Deserialize)]
pub struct Cross {
    work_root: PathBuf,
}

impl Cross {
    pub fn take(self) -> Result<Vec<String>> {
        let own_dir = std::env::current_dir()?;
        std::env::set_current_dir(self.work_root.join(own_dir.file_name().context("the worker has no directory")?))?;
        ensure!(nix::sys::statfs::statfs(".")?.filesystem_type_name() == "nullfs", "the worker is not on nullfs");
        Ok(vec!["the working directory is on nullfs".to_owned()])
    }
}
