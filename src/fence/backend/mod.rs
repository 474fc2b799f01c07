//! Both sides: each fence.

pub mod cpu_set;
pub mod fence;
pub mod leftovers;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "freebsd", path = "freebsd/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos/mod.rs")]
pub mod os;
pub mod wrap;
