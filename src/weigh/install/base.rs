//! What a plan is made on top of, and what it does to that.

use std::borrow::Cow;

use anyhow::Result;

use crate::Watch;
use crate::record::{Bytes, Package};
use crate::weigh::analyze::packages::{self, Inventory};
use crate::weigh::fs::tree::Files;
use crate::weigh::io::limits::DATABASE;

const DPKG_STATUS: [&str; 1] = ["/var/lib/dpkg/status"];
const APK_INSTALLED: [&str; 2] = ["/lib/apk/db/installed", "/usr/lib/apk/db/installed"];
/// Distroless images have a file here for each package.
const DPKG_SPLIT: &str = "/var/lib/dpkg/status.d";

/// What a base has installed, in the form that each planner needs.
#[derive(Clone, Default)]
pub(crate) struct BaseDatabases {
    /// dpkg's records, if the base has its database. That may be empty.
    pub dpkg: Option<Vec<u8>>,
    /// The same for apk.
    pub apk: Option<Vec<u8>>,
    /// The name and version of each of pkg's packages.
    pub pkg: Vec<(String, String)>,
}

impl BaseDatabases {
    pub fn read(files: &dyn Files, watch: &dyn Watch) -> Result<Self> {
        let pkg = match packages::inventory(files, watch)? {
            Inventory::Listed(all) => all.into_iter().filter(|package| package.manager == "pkg").collect(),
            Inventory::Unlisted { .. } => Vec::new(),
        };
        Ok(Self {
            dpkg: dpkg(files)?,
            apk: first_of(files, &APK_INSTALLED)?,
            pkg: pkg.into_iter().map(|package| (package.name, package.version)).collect(),
        })
    }
}

fn first_of(files: &dyn Files, paths: &[&str]) -> Result<Option<Vec<u8>>> {
    let found = paths.iter().find_map(|path| files.read(path).transpose()).transpose()?;
    Ok(found.map(Cow::into_owned))
}

fn dpkg(files: &dyn Files) -> Result<Option<Vec<u8>>> {
    let mut status = first_of(files, &DPKG_STATUS)?;
    let mut names = files.list(DPKG_SPLIT)?;
    names.sort();
    for name in names {
        let contents = files.read(&format!("{DPKG_SPLIT}/{name}"))?;
        if let Some(record) = contents.filter(|contents| contents.starts_with(b"Package:")) {
            let status = status.get_or_insert_default();
            status.extend_from_slice(b"\n\n");
            status.extend_from_slice(&record);
            DATABASE.check(status.len() as u64)?;
        }
    }
    Ok(status)
}

/// What a plan tells of the base beneath it.
#[derive(Default)]
pub(crate) struct Beneath {
    /// The smallest system, which is planned first when no base is given. pkg has none, nor has every repository.
    pub minimal: Option<MinimalBase>,
    /// The base's packages that the plan upgrades or removes, with the installed sizes that its manager gives.
    pub displaced: Vec<Package>,
}

/// The packages that every system of a distribution has.
pub(crate) struct MinimalBase {
    /// Such as `alpine-base`.
    pub name: String,
    pub download_bytes: Option<Bytes>,
    pub installed_bytes: Option<Bytes>,
    pub packages: u64,
}

impl MinimalBase {
    pub(super) fn of(name: &str, packages: impl Iterator<Item = Package>) -> Self {
        let packages: Vec<_> = packages.collect();
        Self {
            name: name.to_owned(),
            download_bytes: packages.iter().map(|package| package.download_bytes).sum(),
            installed_bytes: packages.iter().map(|package| package.installed_bytes).sum(),
            packages: packages.len() as u64,
        }
    }
}

/// Begins the name of each package of FreeBSD's base system.
pub(crate) const PKGBASE: &str = "FreeBSD-";
