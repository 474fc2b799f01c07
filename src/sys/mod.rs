//! The host: its description, scratch space, processes, their traces and jails.

#[cfg_attr(not(target_os = "macos"), path = "affinity/sched.rs")]
#[cfg_attr(target_os = "macos", path = "affinity/macos.rs")]
pub mod affinity;
pub mod clock;
pub mod exit;
pub mod host;
#[cfg_attr(target_os = "macos", allow(dead_code, reason = "no fence there reads a file"))]
pub mod input;
#[cfg(target_os = "freebsd")]
pub mod jail;
#[cfg_attr(target_os = "linux", path = "process/linux.rs")]
#[cfg_attr(target_os = "freebsd", path = "process/freebsd.rs")]
#[cfg_attr(target_os = "macos", path = "process/macos.rs")]
pub mod process;
mod removal;
pub mod room;
pub mod scratch;
#[cfg_attr(target_os = "macos", allow(dead_code, reason = "nothing is served there"))]
pub mod trace;
#[cfg(any(target_os = "freebsd", all(target_os = "linux", test)))]
mod tree_copy;
#[cfg_attr(target_os = "macos", allow(dead_code, reason = "no fence there runs a tool"))]
pub mod wait;
