//! `apt:` and `apk:` parcels, through the binary and beside the real package managers.

#[path = "../support/mod.rs"]
mod support;

#[allow(dead_code, reason = "the tests of pkg use the rest")]
#[path = "../pkg/repository.rs"]
mod repository;
#[allow(dead_code, reason = "the tests of pkg use the rest")]
#[path = "../pkg/run.rs"]
mod run;
#[allow(dead_code, reason = "the tests of pkg use the rest")]
#[path = "../pkg/server.rs"]
mod server;

mod apk;
mod apt;
mod comparison;
