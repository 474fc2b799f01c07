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
mod interrupts;
mod layers;
mod limits;
mod logins;
mod needed;
mod network;
mod platforms;
mod proxies;
mod sample;
mod umoci;
