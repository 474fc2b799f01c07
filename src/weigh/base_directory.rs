//! Reads what a root directory has installed, for a plan that is made above it.

use anyhow::{Context, Result, bail};

use super::fs::directory::Listing;
use super::fs::tree::Tree;
use super::install::{BaseDatabases, Manager};
use super::io::confined::Confined;
use super::parcel_ref::ParcelRef;
use crate::Watch;

/// The databases of the first of `bases` that has one of `manager`'s.
pub(super) fn databases(bases: &[String], manager: Manager, watch: &dyn Watch) -> Result<Option<BaseDatabases>> {
    for name in bases {
        let ParcelRef::Directory(root) = ParcelRef::parse(name)? else { bail!("a base is given as dir:PATH") };
        let disk = Confined::open(&root).with_context(|| format!("cannot open the base {}", root.display()))?;
        let listing = Listing::of(&disk, watch)?;
        let base = BaseDatabases::read(&Tree::of_directory(&listing.entries, &disk, watch)?, watch)?;
        let fits = match manager {
            Manager::Pkg => !base.pkg.is_empty(),
            Manager::Apt => base.dpkg.is_some(),
            Manager::Apk => base.apk.is_some(),
        };
        if fits {
            return Ok(Some(base));
        }
    }
    Ok(None)
}
