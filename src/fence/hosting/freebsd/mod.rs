//! Services on FreeBSD. A [`holder`] makes each instance's jails, and an [`enclosure`] attaches to them in the keeper.

mod blueprint;
mod enclosure;
mod holder;
mod table;

use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use nix::errno::Errno;

pub use enclosure::Enclosure;
pub use holder::{Holder, Lot};
pub use table::{confine, heeds, listeners, memory, process, processes, processor_time};

use super::workload::{Origin, OriginKind, Workload};
use crate::fence::backend::context::Context;
use crate::fence::backend::os::privilege::require_root;
use crate::fence::probe::command::os::Reaper;
use crate::sys::jail::Root;
use crate::sys::scratch::{RunDir, remove_tree};

pub const MEMORY_CAVEAT: Option<&str> =
    Some("memory is a sum of resident sets, which counts a shared page in each process");

pub fn check_system(origin: OriginKind) -> Result<()> {
    if origin == OriginKind::Parcel {
        require_root("create the jail that a parcel needs")?;
    }
    Ok(())
}

/// With `--zfs`, puts an unpacked image on a dataset, so that each instance can have a clone.
pub fn settle(context: &Context, workload: &mut Workload) -> Result<()> {
    if let (Origin::Parcel(root), Some(zfs)) = (&mut workload.origin, &context.options.jail.zfs)
        && root.snapshot.is_none()
    {
        let golden = Root::golden_copy(context.run_dir, &root.dir, zfs, context.watch)?;
        root.dir = golden.dir;
        root.snapshot = golden.snapshot;
    }
    Ok(())
}

pub fn adopt_orphans() -> Result<()> {
    Reaper::acquire().map(drop).context("cannot become a reaper")
}

pub fn sandbox_the_server() -> Result<()> {
    ::capsicum::enter().context("cannot enter capability mode")?;
    let refusal = std::fs::File::open("/").err().and_then(|error| error.raw_os_error());
    ensure!(refusal == Some(Errno::ECAPMODE as i32), "open is not refused in capability mode");
    Ok(())
}

pub fn remove_dir(_: &RunDir, dir: &Path) -> Result<()> {
    remove_tree(dir)
}
