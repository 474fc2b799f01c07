//! What a fence costs: the same work, timed on the host and inside.
//!
//! Workers are the calling program run again, so its `main` must begin with [`serve_if_worker`].
//!
//! ```no_run
#![doc = include_str!("../../examples/fence.rs")]
//! ```

mod backend;
mod client;
mod explain;
pub(crate) mod hosting;
mod measure;
mod options;
mod probe;
mod resources;
mod roles;
mod run;
mod wire;
mod worker;

pub(crate) use backend::leftovers::clean;
#[cfg(feature = "fuzzing")]
pub use backend::os::seccomp::fuzz as fuzz_seccomp;
pub(crate) use backend::table::help as help_on_fences;
pub use options::{Error, JailOptions, Options};
pub use roles::serve_if_worker;
pub use run::measure;
pub(crate) use run::{check, survey};
pub(crate) use wire::{QUOTA_PERIOD, Refusal};
