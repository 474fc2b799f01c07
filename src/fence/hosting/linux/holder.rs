//! Outside: how one fence holds a service on Linux, and the plan for each instance.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use nix::unistd::geteuid;
use procfs::process::Process;

use super::blueprint::{self, Blueprint, Ids, Layer, Network, Start};
use super::bubblewrap::Bubblewrap;
use super::bundle::Bundles;
use super::engine::Containers;
use crate::fence::backend::context::Context;
use crate::fence::backend::network_path::NetworkPath;
use crate::fence::backend::os::namespaces;
use crate::fence::backend::os::runtime::oci;
use crate::fence::backend::os::runtime::root::FilesOn;
use crate::fence::backend::os::subordinate::SubordinateIds;
use crate::fence::backend::table::FenceId;
use crate::fence::hosting::choice::Choice;
use crate::fence::hosting::family::Member;
use crate::fence::hosting::messages::Orders;
use crate::fence::hosting::workload::{Origin, Workload};
use crate::fence::measure::stack::Part;
use crate::fence::wire::{Namespace, Plan, Refusal};
use crate::record::{FenceShape, Field, Gap, RuntimeSetup};
use crate::spec::User;

pub struct Holder {
    means: Means,
    ids: Ids,
    network: Option<Network>,
    layer: Option<Layer>,
    user: Option<User>,
}

enum Means {
    Nothing,
    Namespaces,
    Bubblewrap(Bubblewrap),
    Bundles(Bundles),
    Engine(Containers),
}

/// What one instance has, beside its directory.
#[derive(Default)]
pub struct Lot {
    container: Option<String>,
}

impl Holder {
    pub fn prepare(context: &Context, choice: &Choice, workload: &Workload) -> Result<Self> {
        let path = choice.path.map(find_programs).transpose()?;
        let means = Means::prepare(context, choice, workload)?;
        let parcel = workload.parcel();
        // Two instances cannot have one port of the host's.
        let has_own_network = path.is_some() || workload.port.is_some() || !matches!(means, Means::Nothing);
        let ids = if geteuid().is_root() || !has_own_network {
            Ids::Callers
        } else {
            Ids::Mapped(parcel.and_then(|_| SubordinateIds::of_this_user().ok()))
        };
        let layer = parcel.filter(|_| !matches!(means, Means::Engine(_))).map(|parcel| Layer {
            lower: parcel.dir.clone(),
            working_dir: Path::new("/").join(&parcel.working_dir),
            mounts: parcel.mounts.clone(),
            also_at: matches!(means, Means::Bubblewrap(_)).then(|| context.run_dir.path().to_owned()),
        });
        let network = has_own_network.then(|| Network { path, opens_low_ports: parcel.is_some() });
        Ok(Self { means, ids, network, layer, user: parcel.map(|parcel| parcel.user.clone()) })
    }

    pub fn has_own_network(&self) -> bool {
        self.network.is_some()
    }

    pub fn seccomp_profile(&self) -> Option<PathBuf> {
        let Means::Engine(containers) = &self.means else { return None };
        containers.seccomp_profile.clone().filter(|path| path.is_file())
    }

    /// Nothing is done before the clock starts: an overlay is quick to make, and is part of a start.
    pub fn make_room(&self, _: &Context, _: &mut Lot) -> Result<()> {
        Ok(())
    }

    /// Turns orders to run the bare service into orders to run it in this fence.
    pub fn enclose(&self, context: &Context, lot: &mut Lot, orders: &mut Orders) -> Result<()> {
        let service = orders.process.clone();
        let start = match &self.means {
            Means::Nothing => Start::Plain,
            Means::Namespaces => Start::InNamespaces(self.user.clone()),
            Means::Bubblewrap(bubblewrap) => {
                orders.process = bubblewrap.around(service);
                Start::Sandboxer(self.user.clone())
            }
            Means::Bundles(bundles) => {
                let name = lot.container.insert(context.run_dir.fresh_name());
                orders.process = bundles.around(service, &orders.dir, name)?;
                // Older builds of runsc take these files for a sign that they are on the host's network, and refuse.
                Start::Runtime { hides_network_sysctls: bundles.has_own_kernel }
            }
            Means::Engine(containers) => {
                let name = lot.container.insert(context.run_dir.fresh_name());
                orders.process = containers.around(service, &orders.dir, name)?;
                Start::Engine(containers.noted)
            }
        };
        let blueprint =
            Blueprint { ids: self.ids.clone(), network: self.network.clone(), layer: self.layer.clone(), start };
        orders.enclosure = Plan::of(&blueprint)?;
        Ok(())
    }

    /// A runtime starts the service itself, so its proof is taken from outside.
    pub fn inspect(&self, _: &Context, family: &[Member], shape: &mut FenceShape) -> Result<()> {
        if self.network.as_ref().is_some_and(|network| network.path.is_some()) {
            let reason = "the kernel carries a request to the far end of the path in the sender's time, \
                          which latency includes and processor time does not";
            shape.gaps.push(Gap::note(Field::Cpu, reason));
        }
        let (setup, has_own_kernel): (&RuntimeSetup, _) = match &self.means {
            Means::Nothing | Means::Namespaces => return Ok(()),
            Means::Bubblewrap(bubblewrap) => (&bubblewrap.setup, false),
            Means::Bundles(bundles) => (&bundles.setup, bundles.has_own_kernel),
            Means::Engine(containers) => (&containers.setup, false),
        };
        let hosts = namespaces::current();
        let is_contained = |member: &&Member| {
            let own = namespaces::of_process(member.pid);
            let has_left = |kind| own.get(kind).is_some_and(|identity| hosts.get(kind) != Some(identity));
            [Namespace::Mount, Namespace::Net, Namespace::Pid].iter().all(has_left)
        };
        let inside =
            family.iter().rfind(is_contained).context("none of its processes has left the host's namespaces")?;
        shape.proof.push("/proc shows that its mnt, net and pid namespaces differ from the host's".to_owned());
        let filters = |process: procfs::ProcResult<Process>| process.and_then(|it| it.status()).ok()?.seccomp;
        // gVisor's own filter is on its kernel, and not on the service.
        let seccomp_filter = !has_own_kernel && filters(Process::new(inside.pid)) > filters(Process::myself());
        shape.set("version", &setup.version);
        shape.runtime = Some(RuntimeSetup { seccomp_filter, ..setup.clone() });
        Ok(())
    }

    /// From an engine's log. Any other fence leaves the output to the keeper.
    pub fn last_output(&self, context: &Context, lot: &Lot) -> Option<String> {
        let Means::Engine(containers) = &self.means else { return None };
        containers.last_output(context.watch, lot.container.as_ref()?)
    }

    pub fn exit_status(&self, context: &Context, lot: &Lot) -> Option<std::process::ExitStatus> {
        let Means::Engine(containers) = &self.means else { return None };
        containers.exit_status(context.watch, lot.container.as_ref()?)
    }

    pub fn vacate(&self, context: &Context, lot: Lot) -> Result<()> {
        match (&self.means, lot.container) {
            (Means::Bundles(bundles), Some(name)) => bundles.remove(context.watch, &name),
            (Means::Engine(containers), Some(name)) => containers.remove(context.watch, &name),
            _ => Ok(()),
        }
    }
}

impl Means {
    fn prepare(context: &Context, choice: &Choice, workload: &Workload) -> Result<Self> {
        let files = match workload.origin {
            Origin::BuiltIn => FilesOn::Nowhere,
            Origin::Host => FilesOn::Host,
            Origin::Parcel(_) => FilesOn::Parcel,
        };
        let bundles = |runtime| Bundles::prepare(context, runtime, workload, files).map(Self::Bundles);
        match choice.launcher() {
            Some(Part::Fence(FenceId::Bubblewrap)) => {
                Bubblewrap::prepare(context, workload, files, context.run_dir.path()).map(Self::Bubblewrap)
            }
            Some(Part::Fence(FenceId::Runc)) => bundles(&oci::RUNC_RUNTIME),
            Some(Part::Fence(FenceId::Crun)) => bundles(&oci::CRUN_RUNTIME),
            Some(Part::Fence(FenceId::Gvisor)) => bundles(&oci::RUNSC_RUNTIME),
            Some(Part::Fence(FenceId::Podman)) => Containers::of_podman(context, workload, files).map(Self::Engine),
            Some(Part::Fence(FenceId::Docker)) => Containers::of_docker(context, workload, files).map(Self::Engine),
            Some(Part::Fence(id)) => anyhow::bail!("{} cannot hold a service", id.name()),
            _ if choice.holds(FenceId::Namespaces) => Ok(Self::Namespaces),
            _ => Ok(Self::Nothing),
        }
    }
}

fn find_programs(kind: NetworkPath) -> Result<blueprint::Path, Refusal> {
    let program = match kind {
        NetworkPath::Nat => Some(find("nft", "nftables")?),
        NetworkPath::Pasta => Some(find("pasta", "passt")?),
        NetworkPath::Slirp => Some(find("slirp4netns", "slirp4netns")?),
        NetworkPath::Veth | NetworkPath::Epair => None,
    };
    Ok(blueprint::Path { kind, ip: find("ip", "iproute2")?, program })
}

/// A plain user's PATH often lacks the directories in which these are kept.
fn find(program: &str, package: &str) -> Result<PathBuf, Refusal> {
    let found = which::which(program).or_else(|_| which::which_in(program, Some("/usr/sbin:/sbin"), "/"));
    found.map_err(|_| Refusal::unavailable(format!("there is no {program} on PATH"), format!("install {package}")))
}
