//! macOS has no fence that could hold a service, so no holder and no enclosure can be made.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use nix::sys::signal::Signal;

use super::choice::Choice;
use super::family::Member;
use super::messages::{Orders, Started};
use super::vigil::Vigil;
use super::workload::{OriginKind, Workload};
use crate::fence::backend::context::Context;
use crate::fence::wire::{Proof, Refusal};
use crate::record::{Bytes, FenceShape};
use crate::sys::scratch::{RunDir, remove_tree};

pub const MEMORY_CAVEAT: Option<&str> = None;

fn refuse<T>() -> Result<T> {
    Err(Refusal::unavailable("macOS has no fence that can hold a service", "run isoprof on Linux or FreeBSD").into())
}

pub fn check_system(_: OriginKind) -> Result<()> {
    refuse()
}

pub fn settle(_: &Context, _: &mut Workload) -> Result<()> {
    refuse()
}

pub fn adopt_orphans() -> Result<()> {
    refuse()
}

pub fn sandbox_the_server() -> Result<()> {
    refuse()
}

pub fn remove_dir(_: &RunDir, dir: &Path) -> Result<()> {
    remove_tree(dir)
}

pub fn processes() -> Vec<Member> {
    Vec::new()
}

pub fn process(_: i32) -> Option<Member> {
    None
}

pub fn listeners(_: i32) -> Vec<std::net::SocketAddr> {
    Vec::new()
}

pub fn heeds(_: i32, _: Signal) -> bool {
    true
}

pub fn processor_time(_: i32) -> Option<Duration> {
    None
}

pub fn confine(_: i32, _: &[usize]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn memory(_: i32) -> io::Result<Bytes> {
    Err(io::ErrorKind::Unsupported.into())
}

#[derive(Default)]
pub struct Lot {}

pub enum Holder {}

impl Holder {
    pub fn prepare(_: &Context, _: &Choice, _: &Workload) -> Result<Self> {
        refuse()
    }

    pub fn has_own_network(&self) -> bool {
        match *self {}
    }

    pub fn seccomp_profile(&self) -> Option<PathBuf> {
        match *self {}
    }

    pub fn make_room(&self, _: &Context, _: &mut Lot) -> Result<()> {
        match *self {}
    }

    pub fn enclose(&self, _: &Context, _: &mut Lot, _: &mut Orders) -> Result<()> {
        match *self {}
    }

    pub fn inspect(&self, _: &Context, _: &[Member], _: &mut FenceShape) -> Result<()> {
        match *self {}
    }

    pub fn last_output(&self, _: &Context, _: &Lot) -> Option<String> {
        match *self {}
    }

    pub fn exit_status(&self, _: &Context, _: &Lot) -> Option<std::process::ExitStatus> {
        match *self {}
    }

    pub fn vacate(&self, _: &Context, _: Lot) -> Result<()> {
        match *self {}
    }
}

pub enum Enclosure {}

impl Enclosure {
    pub fn new(_: &Orders) -> Result<Self> {
        refuse()
    }

    pub fn open(&mut self, _: &mut Vigil) -> Result<()> {
        match *self {}
    }

    pub fn trace_to(&mut self, _: &Path) -> Result<()> {
        match *self {}
    }

    pub fn tracer(&self) -> Option<i32> {
        match *self {}
    }

    pub fn fork(&self) -> Result<Option<i32>> {
        match *self {}
    }

    pub fn enter(&self) -> Result<Proof> {
        match *self {}
    }

    pub fn awaits_its_container(&mut self) -> bool {
        match *self {}
    }

    pub fn connect(&mut self, _: &mut Vigil) -> Result<Started> {
        match *self {}
    }

    pub fn is_detached(&self) -> bool {
        match *self {}
    }

    pub fn container(&mut self) -> Option<i32> {
        match *self {}
    }

    pub fn relay(&self) -> Option<i32> {
        match *self {}
    }

    pub fn listens(&self) -> Result<bool> {
        match *self {}
    }

    pub fn as_the_caller(&self, _: &mut Command) {
        match *self {}
    }
}
