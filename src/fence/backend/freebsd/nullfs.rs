//! nullfs with no jail around it. Only `--explain` raises it alone.

use std::path::PathBuf;

use anyhow::Result;

use super::privilege::require_root;
use crate::fence::backend::context::Context;
use crate::fence::backend::fence::{Backend, Fence, Plans};
use crate::fence::backend::launch::Launch;
use crate::record::FenceShape;
use crate::sys::jail::{Layout, Root};

pub const BACKEND: Backend = Backend { prepare, enter: |plan, _| inside::enter(&plan.read::<PathBuf>()?) };

struct Nullfs(Root);

fn prepare(context: &Context) -> Result<Box<dyn Fence>> {
    require_root("mount nullfs")?;
    let layout = Layout { zfs: context.options.jail.zfs.as_deref(), on_nullfs: true, ..Layout::default() };
    let root = Root::build(context.run_dir, &layout, context.watch)?;
    Ok(Box::new(Nullfs(root)))
}

impl Fence for Nullfs {
    fn raise(&mut self, _: &Context, launch: &mut Launch) -> Result<Plans> {
        let (direct, in_the_root) = self.0.work_dir();
        launch.work_root = direct;
        let through_nullfs = self.0.path().join(in_the_root.strip_prefix("/")?);
        Plans::fenced(&through_nullfs)
    }

    fn describe(&self, _: &Context, _: &mut FenceShape) {}
}

mod inside {
    use std::path::Path;

    use anyhow::{Context as _, Result, ensure};

    use crate::fence::wire::Proof;

    /// Enters the worker's own directory again, as a child of `work_root`.
    pub fn enter(work_root: &Path) -> Result<Proof> {
        let own_dir = std::env::current_dir()?;
        let name = own_dir.file_name().context("the worker has no directory")?;
        std::env::set_current_dir(work_root.join(name))?;
        let file_system = nix::sys::statfs::statfs(".")?;
        ensure!(file_system.filesystem_type_name() == "nullfs", "the worker is not on nullfs");
        Ok(vec!["the working directory is on nullfs".to_owned()])
    }
}
