//! Fills in `used`, for a parcel and for each of its packages.

use std::path::Path;

use anyhow::{Context, Result, bail};
use foldhash::{HashMap, HashSet};

use super::selection::{Observation, Selection};
use crate::Watch;
use crate::record::{Field, Gap, Parcel, Used};
use crate::weigh::analyze::ownership::listed_files;
use crate::weigh::analyze::packages::{self, Installed, Inventory, Owned};
use crate::weigh::fs::directory::Listing;
use crate::weigh::fs::tree::{FileId, Tree};
use crate::weigh::io::confined::Confined;

pub(in crate::weigh) fn of_a_root(tree: &Tree, observation: &Observation, parcel: &mut Parcel) -> Result<()> {
    let selection = Selection::observed(tree, observation)?;
    let mut used = sizes(&selection)?;
    let packages = match (&mut parcel.packages, packages::inventory(tree, tree.watch())) {
        (Some(packages), Ok(Inventory::Listed(installed))) => {
            let (verdicts, count) = judge(tree, &installed, selection.files());
            packages.items.iter_mut().zip(verdicts).for_each(|(package, verdict)| package.used = verdict);
            count.ok_or("a used file may belong to a package with no file list")
        }
        _ => Err("without the package database, no file's owner is known"),
    };
    tree.check_effort()?;
    used.packages = packages.ok();
    parcel.gaps.extend(packages.err().map(|reason| Gap::absent(Field::UsedPackages, reason)));
    parcel.used = Some(used);
    Ok(())
}

/// `dir` is the root in which the parcel's packages were installed. As in its other figures, only their files count.
pub(in crate::weigh) fn of_an_install(
    dir: &Path,
    observation: &Observation,
    parcel: &mut Parcel,
    watch: &dyn Watch,
) -> Result<()> {
    let disk = Confined::open(dir).context("cannot open the jail's root")?;
    let listing = Listing::of(&disk, watch)?;
    let tree = Tree::of_root(&listing.entries, Some(&disk), watch)?;
    let Inventory::Listed(mut installed) = packages::inventory(&tree, watch)? else {
        bail!("the jail has no package database")
    };
    let planned: HashSet<_> = parcel.package_items().iter().map(|package| &package.name).collect();
    installed.retain(|package| planned.contains(&package.name));
    let mut owned = HashSet::default();
    for package in &installed {
        if let Owned::Paths(paths) = &package.owned {
            owned.extend(tree.find_names(paths));
        }
    }
    let mut selection = Selection::observed(&tree, observation)?;
    selection.retain(|node| owned.contains(&node));

    let (verdicts, count) = judge(&tree, &installed, selection.files());
    tree.check_effort()?;
    let by_name: HashMap<_, _> = installed.iter().map(|package| &package.name).zip(verdicts).collect();
    for package in parcel.packages.iter_mut().flat_map(|packages| &mut packages.items) {
        package.used = by_name.get(&package.name).copied().flatten();
    }
    parcel.used = Some(Used { packages: count, ..sizes(&selection)? });
    Ok(())
}

fn sizes(selection: &Selection) -> Result<Used> {
    let files = selection.files();
    let bytes = files.iter().map(|&file| selection.tree.file(file).size).sum();
    Ok(Used { files: files.len() as u64, bytes, paths: selection.paths()?, ..Used::default() })
}

/// Whether each package owns one of `files`, and how many do, as far as is known. Of several that list one, the first
/// owns it.
fn judge(tree: &Tree, installed: &[Installed], mut files: HashSet<FileId>) -> (Vec<Option<bool>>, Option<u64>) {
    let mut verdicts = Vec::new();
    for package in installed {
        let listed = listed_files(tree, &package.owned);
        verdicts.push(listed.map(|listed| listed.iter().filter(|file| files.remove(file)).count() > 0));
    }
    let is_known = files.is_empty() || verdicts.iter().all(Option::is_some);
    let count = verdicts.iter().filter(|&&verdict| verdict == Some(true)).count();
    (verdicts, is_known.then_some(count as u64))
}
