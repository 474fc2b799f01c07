//! Both sides: each fence, in one folder for each system.
//!
//! A fence keeps both of its parts in one file. What the worker runs is in its `mod inside`, which never sees the run's
//! `Context`. A new fence is such a file and one row of [`table`].

#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux's fences use all of it"))]

pub mod command_input;
pub mod context;
mod cpu_set;
pub mod fence;
pub mod idle;
pub mod job;
pub mod launch;
pub mod leftovers;
pub mod network_path;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "freebsd", path = "freebsd/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos/mod.rs")]
pub mod os;
pub mod place;
#[cfg(not(target_os = "macos"))]
mod rlimits;
pub mod survivors;
pub mod table;
pub mod wrap;
