//! Inside: the keeper attaches to the jail that holds the generator's network, and the service to a child of it.
//! The service therefore cannot see its keeper.

use std::net::SocketAddrV4;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use ::jail::RunningJail;
use anyhow::{Context, Result, ensure};
use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::sys::stat::umask;
use nix::unistd::{ForkResult, Gid, Uid, fork, getppid, setgid, setgroups, setuid};

use super::blueprint::Blueprint;
use crate::fence::hosting::messages::{Orders, Started};
use crate::fence::hosting::vigil::Vigil;
use crate::fence::hosting::workload::PARCELS_UMASK;
use crate::fence::wire::{Proof, Refusal};
use crate::sys::trace;

pub struct Enclosure {
    blueprint: Blueprint,
    dir: PathBuf,
    port: u16,
    trace: Option<PathBuf>,
}

impl Enclosure {
    pub fn new(orders: &Orders) -> Result<Self> {
        Ok(Self { blueprint: orders.enclosure.read()?, dir: orders.dir.clone(), port: orders.port, trace: None })
    }

    pub fn open(&mut self, _: &mut Vigil) -> Result<()> {
        // One that isoprof's caller left open would show a parcel a file of the host's.
        // SAFETY: it only sets a flag on descriptors.
        Errno::result(unsafe { libc::close_range(3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC as i32) })?;
        if let Some(jid) = self.blueprint.network_jail {
            RunningJail::from_jid_unchecked(jid).attach().context("cannot attach to the network's jail")?;
            std::env::set_current_dir(&self.dir)?;
        }
        Ok(())
    }

    /// Has the paths that the service touches noted in `file`.
    pub fn trace_to(&mut self, file: &Path) -> Result<()> {
        self.trace = Some(file.to_owned());
        Ok(())
    }

    /// The kernel writes the trace itself.
    pub fn tracer(&self) -> Option<i32> {
        None
    }

    /// Returns the child's id, and `None` in the child.
    pub fn fork(&self) -> Result<Option<i32>> {
        // SAFETY: the keeper has one thread.
        Ok(match unsafe { fork() }? {
            ForkResult::Parent { child } => Some(child.as_raw()),
            ForkResult::Child => None,
        })
    }

    pub fn enter(&self) -> Result<Proof> {
        let Some(jid) = self.blueprint.jail else { return Ok(Proof::new()) };
        let hosts_root = identity_of_the_root()?;
        // The file cannot be named from inside the jail.
        self.trace.as_deref().map(trace::os::begin).transpose().map_err(|error| {
            let remedy = "boot a kernel with options KTRACE, as GENERIC has";
            Refusal::unavailable(format!("this machine forbids tracing: {error}"), remedy)
        })?;
        RunningJail::from_jid_unchecked(jid).attach().context("cannot attach to the jail")?;
        ensure!(kill(getppid(), None) == Err(Errno::ESRCH), "the service still sees the processes outside its jail");
        let mut proof = vec!["the processes outside its jail are out of sight".to_owned()];
        if let Some(user) = &self.blueprint.user {
            // In a trace, any other path that is named here would count as the service's.
            let sees_the_host =
                identity_of_the_root()? == hosts_root || (self.trace.is_none() && self.dir.try_exists()?);
            ensure!(!sees_the_host, "the host's files are still in sight");
            umask(PARCELS_UMASK);
            proof.push("the host's files are out of sight".to_owned());
            let groups: Vec<_> = [user.gid].iter().chain(&user.groups).copied().map(Gid::from_raw).collect();
            let changed =
                setgroups(&groups).and_then(|()| setgid(groups[0])).and_then(|()| setuid(Uid::from_raw(user.uid)));
            changed.with_context(|| format!("cannot become user {}:{}", user.uid, user.gid))?;
        }
        Ok(proof)
    }

    pub fn connect(&mut self, _: &mut Vigil) -> Result<Started> {
        Ok(Started {
            address: SocketAddrV4::new(self.blueprint.host, self.port),
            proof: Proof::new(),
            outsider: None,
            relay: None,
        })
    }

    // No runtime and no relay stands between the keeper and the service here.

    pub fn awaits_its_container(&mut self) -> bool {
        false
    }

    pub fn is_detached(&self) -> bool {
        false
    }

    pub fn container(&mut self) -> Option<i32> {
        None
    }

    pub fn relay(&self) -> Option<i32> {
        None
    }

    pub fn listens(&self) -> Result<bool> {
        Ok(true)
    }

    pub fn as_the_caller(&self, _: &mut Command) {}
}

fn identity_of_the_root() -> Result<(u64, u64)> {
    let root = std::fs::metadata("/")?;
    Ok((root.dev(), root.ino()))
}
