//! Both: holds a service inside a fence. It knows nothing of loads or of where a parcel came from.
//!
//! A [`site`] prepares a [`venue`] for each fence, and a venue starts one [`instance`] after another. Each instance
//! has a [`keeper`], a process that builds its network, starts it, hands out sockets to it and ends it.

#![cfg_attr(target_os = "macos", allow(dead_code, reason = "nothing is served there"))]

pub mod built_in;
mod channel;
pub mod choice;
mod family;
pub mod instance;
pub mod keeper;
pub mod layers;
pub(super) mod messages;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "freebsd", path = "freebsd/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod os;
mod output;
pub mod site;
mod starter;
pub mod venue;
mod vigil;
pub mod workload;
