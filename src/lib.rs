//! Measures what isolation costs.

#[doc(hidden)]
pub mod cli;
pub mod fence;
#[cfg(fuzzing)]
pub mod fuzz;
mod host;
#[cfg(target_os = "freebsd")]
mod jail;
pub mod record;
pub mod render;
mod scratch;
mod watch;
pub mod weigh;

pub use record::Record;
pub use watch::Watch;
