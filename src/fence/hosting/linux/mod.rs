//! Services on Linux. A [`holder`] plans each instance, and an [`enclosure`] carries that plan out in the keeper.

mod blueprint;
mod bubblewrap;
mod bundle;
mod enclosure;
mod engine;
mod holder;
mod layer;
mod network;
mod parcel;
mod privileges;
mod table;

use anyhow::Result;

pub use enclosure::Enclosure;
pub use holder::{Holder, Lot};
pub use parcel::settle;
pub use table::{confine, heeds, listeners, memory, process, processes, processor_time};

use super::workload::OriginKind;
pub use crate::fence::backend::os::served::remove_dir;

/// A proportional set size counts each page once.
pub const MEMORY_CAVEAT: Option<&str> = None;

pub fn check_system(_: OriginKind) -> Result<()> {
    Ok(())
}

pub fn adopt_orphans() -> Result<()> {
    Ok(nix::sys::prctl::set_child_subreaper(true)?)
}

pub fn sandbox_the_server() -> Result<()> {
    anyhow::bail!("Linux has no capability mode")
}
