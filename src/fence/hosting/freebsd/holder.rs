//! Outside: how one fence holds a service on FreeBSD, and the jails and root of each instance.

use std::net::Ipv4Addr;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::blueprint::Blueprint;
use super::table;
use crate::fence::backend::context::Context;
use crate::fence::backend::os::privilege::require_root;
use crate::fence::backend::table::FenceId;
use crate::fence::hosting::choice::Choice;
use crate::fence::hosting::family::Member;
use crate::fence::hosting::messages::Orders;
use crate::fence::hosting::workload::Workload;
use crate::fence::wire::{Plan, Refusal};
use crate::record::{FenceShape, Field, Gap};
use crate::spec::{Mount, User};
use crate::sys::jail::{Golden, Layout, Link, Nest, Root};

pub struct Holder {
    files: Files,
    link: Link,
    has_own_network: bool,
    is_sandboxed: bool,
}

enum Files {
    /// There is no jail.
    Hosts,
    /// One root, which shows the host's files, for all instances.
    Shown(Root),
    /// A root for each instance.
    Parcel { golden: Golden, user: User, mounts: Vec<Mount>, working_dir: PathBuf },
}

/// What one instance has, beside its directory.
#[derive(Default)]
pub struct Lot {
    nest: Option<Nest>,
    root: Option<Root>,
}

impl Holder {
    pub fn prepare(context: &Context, choice: &Choice, workload: &Workload) -> Result<Self> {
        let is_jailed = choice.holds(FenceId::Jail);
        // Two instances cannot have one port of the host's.
        let has_own_network = is_jailed || workload.port.is_some();
        if has_own_network {
            require_root("create a jail, or a network for a fixed port")?;
            let remedy = "boot a kernel with options VIMAGE, as GENERIC has";
            ensure!(
                Nest::is_supported(),
                Refusal::unavailable("this kernel gives a jail no network of its own", remedy)
            );
        }
        let files = match workload.parcel() {
            Some(parcel) => Files::Parcel {
                golden: Golden {
                    dir: parcel.dir.clone(),
                    snapshot: parcel.snapshot.clone(),
                    needs_base: parcel.needs_base,
                },
                user: parcel.user.clone(),
                mounts: parcel.mounts.clone(),
                working_dir: parcel.working_dir.clone().into(),
            },
            None if is_jailed => {
                let layout =
                    Layout { zfs: context.options.jail.zfs.as_deref(), shows_host_files: true, ..Layout::default() };
                Files::Shown(Root::build(context.run_dir, &layout, context.watch)?)
            }
            None => Files::Hosts,
        };
        let link = if choice.path.is_some() { Link::Epair } else { Link::Loopback };
        Ok(Self { files, link, has_own_network, is_sandboxed: choice.holds(FenceId::Capsicum) })
    }

    pub fn has_own_network(&self) -> bool {
        self.has_own_network
    }

    pub fn seccomp_profile(&self) -> Option<PathBuf> {
        None
    }

    /// Without ZFS an instance's root is a copy, which nobody would make at each start, so it is not timed.
    pub fn make_room(&self, context: &Context, lot: &mut Lot) -> Result<()> {
        match &self.files {
            Files::Parcel { golden, .. } if golden.snapshot.is_none() => self.make_root(context, lot),
            _ => Ok(()),
        }
    }

    fn make_root(&self, context: &Context, lot: &mut Lot) -> Result<()> {
        let (Files::Parcel { golden, mounts, working_dir, .. }, None) = (&self.files, &lot.root) else { return Ok(()) };
        let root = lot.root.insert(Root::from_golden(context.run_dir, golden, context.watch)?);
        root.provide_dir(working_dir)?;
        mounts.iter().try_for_each(|mount| root.mount(&mount.from, &mount.to, mount.writable))
    }

    pub fn enclose(&self, context: &Context, lot: &mut Lot, orders: &mut Orders) -> Result<()> {
        self.make_root(context, lot)?;
        let mut blueprint = Blueprint { network_jail: None, jail: None, user: None, host: Ipv4Addr::LOCALHOST };
        let root = match &self.files {
            Files::Hosts => None,
            Files::Shown(root) => Some(root),
            Files::Parcel { user, .. } => {
                blueprint.user = Some(user.clone());
                lot.root.as_ref()
            }
        };
        if self.has_own_network {
            let nest = lot.nest.insert(Nest::create(context.run_dir, context.watch)?);
            blueprint.network_jail = Some(nest.jid());
            blueprint.jail = root.map(|root| nest.add_child(root, self.link, context.watch)).transpose()?;
            blueprint.host = self.link.address();
        }
        orders.enclosure = Plan::of(&blueprint)?;
        Ok(())
    }

    pub fn inspect(&self, _: &Context, family: &[Member], shape: &mut FenceShape) -> Result<()> {
        if self.is_sandboxed {
            ensure!(
                family.iter().any(|member| table::is_in_capability_mode(member.pid)),
                "it is not in capability mode"
            );
            shape.proof.push("the kernel lists it as in capability mode".to_owned());
        }
        match &self.files {
            Files::Hosts => {}
            Files::Shown(_) => shape.set("root", "the host's files, through nullfs"),
            Files::Parcel { golden: Golden { snapshot: Some(_), .. }, .. } => {
                shape.set("root", "a fresh clone of the golden snapshot for each instance");
            }
            Files::Parcel { .. } => shape.set("root", "a fresh copy for each instance, made before its start is timed"),
        }
        if self.link == Link::Epair {
            let reason = "the kernel's own threads carry packets over an epair, which latency includes and processor time does not";
            shape.gaps.push(Gap::note(Field::Cpu, reason));
        }
        Ok(())
    }

    pub fn last_output(&self, _: &Context, _: &Lot) -> Option<String> {
        None
    }

    pub fn exit_status(&self, _: &Context, _: &Lot) -> Option<std::process::ExitStatus> {
        None
    }

    pub fn vacate(&self, context: &Context, lot: Lot) -> Result<()> {
        lot.nest.map_or(Ok(()), |nest| nest.remove(context.watch))?;
        lot.root.map_or(Ok(()), |root| root.remove(context.watch))
    }
}
