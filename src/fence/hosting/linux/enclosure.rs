//! Inside: the namespaces of one instance, from before its start until its container has been found.

use std::fs::{self, File};
use std::io;
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, setns};
use nix::unistd::{getegid, geteuid, sethostname};

use super::blueprint::{Blueprint, CONTAINER_FILE, HOSTNAME, Ids, Noted, Start};
use super::layer;
use super::network::{self, Route};
use super::privileges::{self, Caller};
use crate::fence::backend::os::remedy::{FOR_NAMESPACES, for_privilege};
use crate::fence::backend::os::{namespaces, processes, served, subordinate};
use crate::fence::hosting::messages::{Orders, Started};
use crate::fence::hosting::vigil::Vigil;
use crate::fence::wire::{Namespace, Proof, Refusal};
use crate::sys::process::die_with_parent;
use crate::sys::trace::os::Tracer;

const LONGEST_KNOCK: Duration = Duration::from_millis(20);

pub struct Enclosure {
    blueprint: Blueprint,
    dir: PathBuf,
    port: u16,
    caller: Caller,
    hosts: namespaces::Identities,
    /// The keeper has become root in a user namespace.
    is_mapped: bool,
    /// The service's network namespace and the generator's, unless both are the host's.
    networks: Option<[File; 2]>,
    route: Option<Route>,
    container: Option<i32>,
    /// The container's parent, where that is a daemon's child.
    shim: Option<i32>,
    tracer: Option<Tracer>,
}

fn refusal(error: impl Into<io::Error>) -> Refusal {
    Refusal::unavailable(format!("the kernel refuses new namespaces: {}", error.into()), for_privilege(FOR_NAMESPACES))
}

fn untraceable(error: io::Error) -> Refusal {
    let remedy = "allow ptrace and seccomp filters, and run isoprof under no debugger";
    Refusal::unavailable(format!("this machine forbids tracing: {error}"), remedy)
}

impl Enclosure {
    pub fn new(orders: &Orders) -> Result<Self> {
        Ok(Self {
            blueprint: orders.enclosure.read()?,
            dir: orders.dir.clone(),
            port: orders.port,
            caller: Caller { uid: geteuid(), gid: getegid() },
            hosts: namespaces::current(),
            is_mapped: false,
            networks: None,
            route: None,
            container: None,
            shim: None,
            tracer: None,
        })
    }

    /// Builds what must be there before the start, and leaves the keeper in the service's network.
    pub fn open(&mut self, vigil: &mut Vigil) -> Result<()> {
        withhold_inherited_descriptors()?;
        if let Start::Engine(_) = self.blueprint.start {
            return Ok(());
        }
        if let Ids::Mapped(subordinates) = &self.blueprint.ids {
            subordinate::enter(subordinates.as_ref())?;
            self.is_mapped = true;
        }
        let Some(network) = &self.blueprint.network else { return Ok(()) };
        network::enter_a_new_one().map_err(refusal)?;
        if network.opens_low_ports {
            // It is this namespace's own setting. Where /proc/sys cannot be written, only root gets such a port.
            let _ = fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
        }
        let inner = network::current()?;
        self.lead_to(inner.try_clone()?, vigil)?;
        Ok(network::enter(&inner)?)
    }

    /// Builds the path to the namespace `inner`, which the keeper is in.
    fn lead_to(&mut self, inner: File, vigil: &mut Vigil) -> Result<()> {
        let route = match self.blueprint.network.as_ref().and_then(|network| network.path.as_ref()) {
            Some(path) => network::build(path, &inner, self.port, vigil)?,
            None => Route::on_loopback(self.port),
        };
        self.route = Some(route);
        self.networks = Some([inner, network::current()?]);
        Ok(())
    }

    /// Has the paths that the service touches noted in `file`.
    pub fn trace_to(&mut self, file: &Path) -> Result<()> {
        // SAFETY: the keeper has one thread.
        self.tracer = Some(unsafe { Tracer::start(file) }.context("cannot start a tracer")?);
        Ok(())
    }

    /// A child of the keeper's that is no part of the service.
    pub fn tracer(&self) -> Option<i32> {
        self.tracer.as_ref().map(|tracer| tracer.pid)
    }

    /// Returns the child's id, and `None` in the child.
    pub fn fork(&self) -> Result<Option<i32>> {
        let namespaces = match self.blueprint.start {
            Start::InNamespaces(_) => libc::CLONE_NEWNS | libc::CLONE_NEWPID | libc::CLONE_NEWIPC | libc::CLONE_NEWUTS,
            Start::Sandboxer(_) | Start::Runtime { .. } => libc::CLONE_NEWNS,
            Start::Plain | Start::Engine(_) => 0,
        };
        // SAFETY: the keeper has one thread, and with no stack of its own the child goes on as after a fork.
        // Unlike unshare, this puts the child in a new pid namespace and leaves the keeper's later children out of it.
        let child = Errno::result(unsafe { libc::syscall(libc::SYS_clone, namespaces | libc::SIGCHLD, 0, 0, 0, 0) });
        let child @ 1.. = child.map_err(refusal)? as i32 else { return Ok(None) };
        served::note_process(&self.dir, child)?;
        self.tracer.iter().try_for_each(|tracer| tracer.assign(child))?;
        Ok(Some(child))
    }

    /// In the child: puts it where the service, or its runtime, is to start.
    pub fn enter(&self) -> Result<Proof> {
        if !matches!(self.blueprint.start, Start::Plain | Start::Engine(_)) {
            mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_SLAVE, None::<&str>)?;
        }
        if let Some(layer) = &self.blueprint.layer {
            layer::mount_root(layer, self.is_mapped)?;
        }
        let mut proof = Proof::new();
        match &self.blueprint.start {
            Start::Engine(_) | Start::Runtime { hides_network_sysctls: false } => return Ok(proof),
            Start::Runtime { hides_network_sysctls: true } => {
                mount(Some("tmpfs"), "/proc/sys/net", Some("tmpfs"), MsFlags::MS_RDONLY, None::<&str>)?;
                return Ok(proof);
            }
            Start::Sandboxer(Some(user)) => {
                layer::protect_devices()?;
                privileges::become_user(user)?;
            }
            Start::Plain | Start::Sandboxer(None) => self.resume_as_the_caller()?,
            Start::InNamespaces(user) => {
                let left = [Namespace::Ipc, Namespace::Mount, Namespace::Net, Namespace::Pid, Namespace::Uts];
                proof.push(namespaces::inside::prove_left(&self.hosts, &left)?);
                if let Some(user) = user {
                    layer::move_in()?;
                    anyhow::ensure!(!self.dir.try_exists()?, "the host's files are still in sight");
                    proof.push("the host's files are out of sight".to_owned());
                    sethostname(HOSTNAME)?;
                    privileges::limit()?;
                    self.tracer.iter().try_for_each(Tracer::submit).map_err(untraceable)?;
                    privileges::become_user(user)?;
                    self.tracer.iter().try_for_each(Tracer::stay_in_sight)?;
                } else {
                    // Inside a container the kernel refuses a second /proc. The first still describes this process.
                    let _ = mount(Some("proc"), "/proc", Some("proc"), MsFlags::empty(), None::<&str>);
                    self.resume_as_the_caller()?;
                }
            }
        }
        // Last, since a change of user clears it.
        die_with_parent(true)?;
        Ok(proof)
    }

    fn resume_as_the_caller(&self) -> io::Result<()> {
        if self.is_mapped { self.caller.resume() } else { Ok(()) }
    }

    pub fn as_the_caller(&self, command: &mut Command) {
        if self.is_mapped {
            let caller = self.caller;
            // SAFETY: the keeper has one thread, so the hook may allocate.
            unsafe { command.pre_exec(move || caller.resume()) };
        }
    }

    pub fn is_detached(&self) -> bool {
        matches!(self.blueprint.start, Start::Runtime { .. } | Start::Engine(_))
    }

    /// The network is the engine's to make, and is not there yet.
    pub fn awaits_its_container(&mut self) -> bool {
        matches!(self.blueprint.start, Start::Engine(_)) && self.container().is_none()
    }

    /// The container's first process, once the runtime has named it.
    pub fn container(&mut self) -> Option<i32> {
        if self.container.is_some() || !self.is_detached() {
            return self.container;
        }
        let noted = fs::read_to_string(self.dir.join(CONTAINER_FILE)).ok().filter(|text| !text.is_empty())?;
        let pid = match self.blueprint.start {
            Start::Engine(Noted::Id) => self.find_by_id(noted.trim())?,
            _ => noted.trim().parse().ok()?,
        };
        // Without the note, the runtime's own sweep still finds it.
        let _ = served::note_process(&self.dir, pid);
        self.container = Some(pid);
        self.container
    }

    fn find_by_id(&mut self, id: &str) -> Option<i32> {
        let is_its_shim =
            |process: &processes::Running| process.name.contains("shim") && process.command_line.contains(id);
        let family = processes::with_descendants(is_its_shim);
        let container = family.iter().find(|process| self.has_left(process.pid, Namespace::Pid))?;
        self.shim = Some(family[0].pid);
        Some(container.pid)
    }

    fn has_left(&self, pid: i32, namespace: Namespace) -> bool {
        namespaces::of_process(pid).get(&namespace).is_some_and(|own| self.hosts.get(&namespace) != Some(own))
    }

    /// After the start: leaves the keeper in the generator's network.
    pub fn connect(&mut self, vigil: &mut Vigil) -> Result<Started> {
        if let (Start::Engine(_), Some(container)) = (&self.blueprint.start, self.container) {
            // The path would otherwise be built among the host's own interfaces.
            anyhow::ensure!(self.has_left(container, Namespace::Net), "the container is on the host's network");
            let namespace = |kind: Namespace| File::open(format!("/proc/{container}/ns/{}", kind.name()));
            let inner = namespace(Namespace::Net)?;
            if !self.caller.uid.is_root() {
                setns(namespace(Namespace::User)?, CloneFlags::CLONE_NEWUSER).context("cannot join the container")?;
                self.is_mapped = true;
            }
            network::enter(&inner).context("cannot join the container's network")?;
            self.lead_to(inner, vigil)?;
        }
        let mut proof = Proof::new();
        if let Some([inner, outer]) = &self.networks {
            network::enter(outer)?;
            if identity(inner)? != identity(outer)? {
                proof.push("the generator is in another network namespace".to_owned());
            }
        }
        let address = self.route.as_ref().map_or(Route::on_loopback(self.port).address, |route| route.address);
        Ok(Started { address, proof, outsider: self.shim, relay: self.relay() })
    }

    pub fn relay(&self) -> Option<i32> {
        self.route.as_ref()?.relay
    }

    pub fn listens(&self) -> Result<bool> {
        let (Some([inner, outer]), Some(route)) = (&self.networks, &self.route) else { return Ok(true) };
        network::enter(inner)?;
        let listens = TcpStream::connect_timeout(&route.inside.into(), LONGEST_KNOCK).is_ok();
        network::enter(outer)?;
        Ok(listens)
    }
}

fn identity(namespace: &File) -> io::Result<u64> {
    Ok(std::os::unix::fs::MetadataExt::ino(&namespace.metadata()?))
}

/// One that isoprof's caller left open would show a parcel a file of the host's.
fn withhold_inherited_descriptors() -> io::Result<()> {
    for entry in fs::read_dir("/proc/self/fd")? {
        if let Ok(descriptor @ 3..) = entry?.file_name().to_string_lossy().parse::<i32>() {
            // SAFETY: it only sets a flag on a descriptor.
            unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
    Ok(())
}
