//! `isoprof serve`, through the binary. No test depends on how fast anything is, but for delays that it planted.

mod built_in;
#[cfg(target_os = "linux")]
mod linux;
mod rig;
#[path = "../fence/scene.rs"]
#[allow(dead_code, reason = "the rest is for the probes' tests")]
mod scene;
#[path = "../support/mod.rs"]
mod support;
mod usage;
