//! `isoprof weigh` on images and directories, through the binary.

#[path = "../support/mod.rs"]
mod support;

mod rig;

mod archives;
mod bases;
mod bill;
mod cache;
mod corpus;
mod debian;
mod directories;
mod docker_registry;
mod engines;
mod figures;
mod formats;
mod growth;
mod interrupts;
mod languages;
mod layers;
mod limits;
mod logins;
mod mirrors;
mod needed;
mod network;
mod platforms;
mod proxies;
mod root_archives;
mod sample;
mod settings_pipes;
mod start_up;
mod trust;
mod umoci;
mod unpack;
mod waste;
