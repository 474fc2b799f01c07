//! Services in Linux's fences and behind its network paths.

mod confinement;
#[path = "../../fence/linux/dockerd.rs"]
mod dockerd;
mod faults;
mod images;
mod leftovers;
mod planted;
mod real;
mod slim;
