//! FreeBSD's fences, and what a run needs to know of the system around them.

pub mod capsicum;
pub mod jail;
mod memory;
pub mod nullfs;
mod observe;
pub mod privilege;

pub use memory::weigh_idle_processes;
pub use observe::observe;

pub(crate) use crate::sys::jail::{sweep, sweep_strays};
