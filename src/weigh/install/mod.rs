//! Plans installs from repositories, with a folder for each package manager and beside them what they share.

mod apk;
mod apt;
mod architecture;
mod base;
#[cfg(test)]
mod damage;
mod describe;
mod download;
mod freebsd;
#[cfg(feature = "fuzzing")]
pub(super) mod fuzz {
    pub use super::apk::fuzz::apk;
    pub use super::apt::fuzz::apt;
    pub use super::freebsd::fuzz::{catalogue, package};
}
mod limits;
mod local_file;
mod location;
mod names;
mod paragraphs;
mod session;
mod signer;
mod similar;

use anyhow::Result;

use super::io::http::Http;
use super::options::Options;
use crate::Watch;
use crate::record::Parcel;
use crate::spec::Installed;
use crate::sys::scratch::RunDir;
pub(crate) use apt::apt_repo;
pub(super) use apt::local_paths as apt_paths;
pub(super) use base::{BaseDatabases, Beneath, MinimalBase, PKGBASE};
pub(crate) use freebsd::pkg_abi;
use session::Session;

/// The package managers whose installs can be planned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Manager {
    Pkg,
    Apt,
    Apk,
}

/// Weighs the installs of one run. Each manager's indexes are read once, when a parcel first needs them.
pub(super) struct Planner<'a> {
    pkg: freebsd::Planner<'a>,
    apt: apt::Planner<'a>,
    apk: apk::Planner<'a>,
}

impl<'a> Planner<'a> {
    pub fn new(options: &'a Options, http: &'a Http<'a>, watch: &'a dyn Watch) -> Self {
        let session = Session { options, http, watch };
        Self { pkg: freebsd::Planner::new(session), apt: apt::Planner::new(session), apk: apk::Planner::new(session) }
    }

    /// Weighs `pkg:NAMES`, and installs it in a jail's root.
    pub fn provision(
        &self,
        names: &[String],
        run_dir: &RunDir,
        zfs: Option<&str>,
        parcel: &mut Parcel,
    ) -> Result<Installed> {
        self.pkg.provision(names, run_dir, zfs, parcel)
    }

    /// Fills in `parcel` with what installing `names` adds to `base`, or else to the manager's smallest system.
    pub fn weigh(
        &self,
        manager: Manager,
        names: &[String],
        base: Option<&BaseDatabases>,
        parcel: &mut Parcel,
    ) -> Result<Beneath> {
        match manager {
            Manager::Pkg => self.pkg.weigh(names, base, parcel),
            Manager::Apt => self.apt.weigh(names, base.and_then(|base| base.dpkg.as_deref()), parcel),
            Manager::Apk => self.apk.weigh(names, base.and_then(|base| base.apk.as_deref()), parcel),
        }
    }
}
