//! A jail that holds nothing but a network, and a service's jail as its child.
//!
//! The bridge and the epair are made in that network, so the host's interfaces never change, and they end with it.

use std::collections::HashMap;
use std::net::Ipv4Addr;

use ::jail::StoppedJail;
use ::jail::param::Value;
use anyhow::{Context, Result};
use sysctl::{Ctl, Sysctl};

use super::blueprint::{INHERIT, NEW};
use super::place::Place;
use super::root::Root;
use super::{sweep, tool};
use crate::Watch;
use crate::sys::scratch::RunDir;

const OUTER: &str = "10.88.0.1/24";
const INNER: Ipv4Addr = Ipv4Addr::new(10, 88, 0, 2);
const HOSTNAME: &str = "isoprof";

/// How the child is reached from its parent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Link {
    /// They share one network.
    Loopback,
    /// The child has its own, on a bridge.
    Epair,
}

impl Link {
    pub fn address(self) -> Ipv4Addr {
        if self == Self::Epair { INNER } else { Ipv4Addr::LOCALHOST }
    }
}

pub(crate) struct Nest {
    place: Place,
    jid: i32,
}

impl Nest {
    pub fn is_supported() -> bool {
        Ctl::new("kern.features.vimage").and_then(|control| control.value_string()).is_ok_and(|value| value == "1")
    }

    /// It has the host's root, so that a client of the user's can run in it.
    pub fn create(run_dir: &RunDir, watch: &dyn Watch) -> Result<Self> {
        let place = Place::create(run_dir)?;
        let params = parameters([("vnet", NEW), ("children.max", Value::Int(1))]);
        let jail = StoppedJail { params, ..StoppedJail::new("/") }.name(&place.name).start();
        let nest = Self { jid: jail.context("cannot create the network's jail")?.jid, place };
        nest.raise_loopback(nest.jid, watch)?;
        Ok(nest)
    }

    pub fn jid(&self) -> i32 {
        self.jid
    }

    /// Returns its jid.
    pub fn add_child(&self, root: &Root, link: Link, watch: &dyn Watch) -> Result<i32> {
        let params = match link {
            Link::Loopback => parameters([("ip4", INHERIT), ("ip6", INHERIT)]),
            Link::Epair => parameters([("vnet", NEW)]),
        };
        let child = StoppedJail { params, ..StoppedJail::new(root.path()) };
        let child = child.name(format!("{}.service", self.place.name)).hostname(HOSTNAME).start();
        let jid = child.context("cannot create the jail")?.jid;
        if link == Link::Epair {
            self.join_by_epair(jid, watch)?;
        }
        Ok(jid)
    }

    fn join_by_epair(&self, child: i32, watch: &dyn Watch) -> Result<()> {
        let create = |kind| {
            let name = self.ifconfig(self.jid, &[kind, "create"], watch);
            name.with_context(|| format!("cannot make an interface; try `kldload if_{kind}`"))
        };
        let bridge = create("bridge")?;
        let near_end = create("epair")?;
        let far_end = format!("{}b", near_end.trim_end_matches('a'));
        self.ifconfig(self.jid, &[&far_end, "vnet", &child.to_string()], watch)?;
        self.ifconfig(self.jid, &[&near_end, "up"], watch)?;
        self.ifconfig(self.jid, &[&bridge, "inet", OUTER, "addm", &near_end, "up"], watch)?;
        self.ifconfig(child, &[&far_end, "inet", &format!("{INNER}/24"), "up"], watch)?;
        self.raise_loopback(child, watch)
    }

    fn raise_loopback(&self, jid: i32, watch: &dyn Watch) -> Result<()> {
        self.ifconfig(jid, &["lo0", "inet", "127.0.0.1/8", "up"], watch).map(drop)
    }

    fn ifconfig(&self, jid: i32, words: &[&str], watch: &dyn Watch) -> Result<String> {
        let mut ifconfig = tool::command("/sbin/ifconfig");
        ifconfig.args(["-j", &jid.to_string()]).args(words);
        Ok(tool::change(&self.place, &mut ifconfig, watch)?.trim().to_owned())
    }

    /// The child goes with it.
    pub fn remove(self, watch: &dyn Watch) -> Result<()> {
        sweep::remove_place(&self.place, watch)
    }
}

fn parameters<const N: usize>(settings: [(&str, Value); N]) -> HashMap<String, Value> {
    settings.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}
