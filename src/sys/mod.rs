//! The host: its description, scratch space, processes and jails.

#[cfg(not(target_os = "macos"))]
pub mod affinity;
pub mod host;
#[cfg(target_os = "freebsd")]
pub mod jail;
pub mod scratch;
