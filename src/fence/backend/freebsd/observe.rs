//! Inside: what is in force around a worker, as the kernel tells it.

use sysctl::{Ctl, Sysctl};

use crate::fence::backend::rlimits;
use crate::fence::probe::workspace::Workspace;
use crate::fence::wire::{Fact, Facts, Observation};
use crate::sys::affinity;

pub fn observe(_: &Workspace) -> Observation {
    let mut facts = Facts::default();
    facts.set(Fact::Jailed, switch("security.jail.jailed"));
    facts.set(Fact::Vnet, switch("security.jail.vnet"));
    facts.set(Fact::Securelevel, read("kern.securelevel"));
    if let Ok(name) = nix::unistd::gethostname() {
        facts.set(Fact::Hostname, name.to_string_lossy().into_owned());
    }
    if let Ok(file_system) = nix::sys::statfs::statfs(".") {
        facts.set(Fact::FileSystem, file_system.filesystem_type_name().to_owned());
    }
    if ::capsicum::sandboxed() {
        facts.set(Fact::CapabilityMode, Fact::ON.to_owned());
    }
    rlimits::observe(&mut facts);
    Observation { facts, boot: boot_id(), quota: None, cpus: affinity::allowed_cpus() }
}

fn read(name: &str) -> Option<String> {
    Ctl::new(name).ok()?.value_string().ok()
}

fn switch(name: &str) -> Option<String> {
    let state = if read(name)? == "0" { "no" } else { Fact::ON };
    Some(state.to_owned())
}

fn boot_id() -> Option<String> {
    let id = Ctl::new("kern.boot_id").ok()?.value_as::<[u8; 16]>().ok()?;
    Some(hex::encode(*id))
}
