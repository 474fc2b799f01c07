//! Package databases and `pkg:` parcels, through the binary.

#[path = "../support/mod.rs"]
mod support;

mod bad_catalogues;
mod configuration;
mod corpus;
mod databases;
mod files;
mod live;
mod remote;
mod repository;
mod run;
mod sample;
mod server;
mod several;
mod signals;
mod signatures;
mod signer;
mod solver;
mod tunnel;
