//! `isoprof fence`, `host` and `clean`, through the binary. No test depends on how fast anything is.

mod baseline;
mod command;
mod command_options;
mod command_tree;
mod leftovers;
#[cfg(target_os = "linux")]
mod linux;
mod protocols;
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux's tests use all of it"))]
mod scene;
#[path = "../support/mod.rs"]
mod support;
mod usage;
mod weigh_in;
mod wrappers;
