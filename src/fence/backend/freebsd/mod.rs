//! FreeBSD's fences: jails and Capsicum.

pub mod capsicum;
pub mod jail;
pub mod memory;
pub mod nullfs;
pub mod running_jail;

use std::io;

use anyhow::Result;
use nix::errno::Errno;
use serde::{Deserialize, Serialize};
use sysctl::{Ctl, Sysctl};

pub use memory::weigh_idle_processes;

pub(crate) use crate::sys::jail::{sweep, sweep_strays};

use crate::fence::backend::fence::Backend;
use crate::fence::probe::ProbeKind;
use crate::fence::probe::workspace::Workspace;
use crate::fence::wire::message::Observation;
use crate::fence::wire::refusal::Refusal;
pub use crate::sys::affinity::{current_cpu, pin, visit};

/// In the order of raising: nothing can attach to a jail from capability mode.
pub const KINDS: &[Backend] = &[jail::BACKEND, capsicum::BACKEND];
pub const DEFAULT_FENCES: &[&str] = &["jail", "capsicum", "jail+capsicum"];
pub const PROBES: &[ProbeKind] = &[];
pub const DENIALS: &[i32] = &[libc::ECAPMODE, libc::ENOTCAPABLE];
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub const GETPPID: i64 = 39;
pub const MAX_RSS_UNIT: u64 = 1024;

/// What a worker does to fence itself in.
#[derive(Clone, Serialize, Deserialize)]
pub enum Step {
    Attach(jail::Attach),
    Settle(running_jail::Settle),
    Nullfs(nullfs::Cross),
    Capsicum,
}

impl Step {
    /// Returns what the worker then saw that proves it.
    pub fn take(self, workspace: &mut Workspace) -> Result<Vec<String>> {
        match self {
            Self::Attach(attach) => attach.take(),
            Self::Settle(settle) => settle.take(),
            Self::Nullfs(cross) => cross.take(),
            Self::Capsicum => capsicum::enter(workspace),
        }
    }
}

pub fn observe(_: &Workspace) -> Observation {
    let read = |name: &str| Ctl::new(name).and_then(|control| control.value_string()).ok();
    let switch = |name: &str| read(name).map(|value| if value == "0" { "no" } else { "yes" }.to_owned());
    let file_system = nix::sys::statfs::statfs(".").ok().map(|stat| stat.filesystem_type_name().to_owned());
    let facts = [
        ("jailed", switch("security.jail.jailed")),
        ("vnet", switch("security.jail.vnet")),
        ("hostname", nix::unistd::gethostname().ok().map(|name| name.to_string_lossy().into_owned())),
        ("securelevel", read("kern.securelevel")),
        ("file system", file_system),
        ("capability mode", ::capsicum::sandboxed().then(|| "yes".to_owned())),
    ];
    Observation {
        facts: facts.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect(),
        boot: Ctl::new("kern.boot_id")
            .and_then(|control| control.value_as::<[u8; 16]>())
            .ok()
            .map(|id| hex::encode(*id)),
        quota: None,
        cpus: crate::sys::affinity::allowed_cpus(),
    }
}

pub fn die_with_parent(on: bool) -> io::Result<()> {
    control_self(libc::PROC_PDEATHSIG_CTL, if on { libc::SIGKILL } else { 0 })
}

fn control_self(command: i32, mut value: i32) -> io::Result<()> {
    // SAFETY: every command used here reads one int through the pointer. Id zero is the caller.
    Errno::result(unsafe { libc::procctl(libc::P_PID, 0, command, (&raw mut value).cast()) })?;
    Ok(())
}

fn require_root(what: &str) -> Result<()> {
    if nix::unistd::geteuid().is_root() {
        return Ok(());
    }
    Err(Refusal::unavailable(format!("only root can {what}"), "run isoprof as root").into())
}

fn is_jailed() -> bool {
    Ctl::new("security.jail.jailed").and_then(|control| control.value_string()).is_ok_and(|jailed| jailed == "1")
}
