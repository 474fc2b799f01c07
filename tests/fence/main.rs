//! `isoprof fence`, `host` and `clean`, through the binary. No test depends on how fast anything is.

mod baseline;
mod command;
mod command_options;
mod command_tree;
mod leftovers;
#[cfg(target_os = "linux")]
mod linux;
mod protocols;
mod scene;
#[path = "../support/mod.rs"]
mod support;
mod usage;
mod weigh_in;
mod wrappers;
