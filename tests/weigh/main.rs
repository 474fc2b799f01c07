//! `isoprof weigh` on images and directories, through the binary.

#[path = "../support/mod.rs"]
mod support;

mod rig;

mod archives;
mod cache;
mod corpus;
mod debian;
mod directories;
mod docker_registry;
mod figures;
mod formats;
mod interrupts;
mod layers;
mod limits;
mod logins;
mod needed;
mod network;
mod platforms;
mod sample;
mod start_up;
mod umoci;
