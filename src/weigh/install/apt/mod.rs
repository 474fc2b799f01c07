//! `apt:` parcels: what `apt-get install` would fetch, worked out from the indexes of Debian's repositories.

mod descent;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzz;
mod index;
mod lookup;
mod obstacle;
mod openpgp;
mod plan;
mod relation;
mod release;
mod repair;
mod selection;
mod source;
mod stanza;
mod suite;
mod trust;
mod version;

use std::cell::{OnceCell, RefCell};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};

use super::architecture::Architecture;
use super::base::{Beneath, MinimalBase};
use super::describe::{self, Provenance, Words};
use super::location::Location;
use super::session::Session;
use crate::record::{Field, Gap, Package, Parcel, PlannedAs};
use index::{Id, Index};
use source::Source;
use suite::Suite;

const WORDS: Words =
    Words { index: "index", download: "Size", installed: "Installed-Size", installed_is_optional: true };
const MINIMAL_BASE: &str = "the Essential and required packages";
/// Its version begins with the number of Debian's release.
const NAMES_THE_RELEASE: &str = "base-files";

/// Checks a repository as the user typed it.
pub(crate) fn apt_repo(line: &str) -> Result<()> {
    Source::parse(line).map(drop)
}

/// The directory and the keyrings that a repository's line names on this machine.
pub(crate) fn local_paths(line: &str) -> Vec<PathBuf> {
    let Ok(Source { location, mut keyrings, .. }) = Source::parse(line) else { return Vec::new() };
    if let Location::Directory(directory) = location {
        keyrings.push(directory);
    }
    keyrings
}

/// Weighs the `apt:` parcels of one run.
pub(super) struct Planner<'a> {
    session: Session<'a>,
    /// Read for the first parcel, so that all of them are weighed by the same indexes.
    repositories: OnceCell<Result<Repositories>>,
}

struct Repositories {
    /// A base's own packages are added to it.
    index: RefCell<Index>,
    architecture: Architecture,
    provenance: Vec<Provenance>,
}

impl<'a> Planner<'a> {
    pub fn new(session: Session<'a>) -> Self {
        Self { session, repositories: OnceCell::new() }
    }

    /// Fills in `parcel` for `apt-get install NAMES`, on a system with this dpkg status or else on a minimal one.
    pub fn weigh(&self, names: &[String], status: Option<&[u8]>, parcel: &mut Parcel) -> Result<Beneath> {
        let Session { options, watch, .. } = self.session;
        let repositories = self.repositories.get_or_init(|| read(self.session));
        let repositories = repositories.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        describe::repositories(&repositories.provenance, "--apt-keys", parcel);
        parcel.platform = Some(repositories.architecture.platform.into());

        let index = &mut *repositories.index.borrow_mut();
        let base = match status {
            Some(status) => index.read_installed(status, watch).context("the base's dpkg status")?,
            None => minimal_base(index, self.session, parcel)?,
        };
        let plan = plan::named(index, names, &base, options.recommends, watch);
        let plan = plan.with_context(|| describe::all_of(&parcel.repositories))?;

        let is_requested = |id| plan.requested.binary_search(&id).is_ok();
        let fetched =
            plan.fetched.iter().map(|&id| Package { requested: Some(is_requested(id)), ..package(id, index) });
        describe::packages(fetched.collect(), &WORDS, parcel);
        describe::no_files("an index lists no files", parcel);
        parcel.planned_as = Some(PlannedAs { manager: "apt 2.6".into(), recommends: Some(options.recommends) });
        parcel.gaps.extend(plan.doubt.as_deref().map(may_differ));
        let displaced: Vec<_> = plan.displaced.iter().map(|&id| package(id, index)).collect();
        let requested: Vec<_> = plan.requested.iter().map(|&id| index.name_of(id)).collect();
        describe::base_changes(&requested, &displaced, parcel);

        if let Some(&id) = base.iter().find(|&&id| index.name_of(id) == NAMES_THE_RELEASE) {
            let offered = index.preferred(index.entry(id).name).map(|offered| index.version_of(offered));
            describe::other_release(NAMES_THE_RELEASE, 1, index.version_of(id), offered, parcel);
        }

        let is_minimal = status.is_none() && !base.is_empty();
        let minimal = is_minimal.then(|| MinimalBase::of(MINIMAL_BASE, base.iter().map(|&id| package(id, index))));
        Ok(Beneath { minimal, displaced })
    }
}

fn read(session: Session) -> Result<Repositories> {
    let named = session.options.apt_repos.iter().map(String::as_str);
    let lines = if named.len() == 0 { source::DEFAULTS.to_vec() } else { named.collect() };
    let sources = lines.into_iter().map(Source::parse).collect::<Result<Vec<_>>>().context("--apt-repo")?;
    let mut suites = Vec::new();
    for source in &sources {
        session.watch.progress(&format!("the release file of {source}"), 0.0);
        suites.push(Suite::open(source, session).with_context(|| format!("the repository {source}"))?);
    }
    let offered = &suites[0].release.architectures;
    let is_offered = |it: &Architecture| offered.iter().any(|name| name == it.debian);
    let architecture = Architecture::choose(session.options.platform.as_ref(), is_offered)?;
    let mut index = Index::new(architecture.debian);
    let mut provenance = Vec::new();
    for (done, suite) in suites.iter().enumerate() {
        session.watch.progress(&format!("the index of {}", suite.source), done as f64 / suites.len() as f64);
        provenance.push(suite.read_into(&mut index).with_context(|| format!("the repository {}", suite.source))?);
    }
    Ok(Repositories { index: index.into(), architecture, provenance })
}

fn minimal_base(index: &Index, session: Session, parcel: &mut Parcel) -> Result<Vec<Id>> {
    let plan = plan::minimal(index, session.watch);
    let plan = plan.with_context(|| format!("{MINIMAL_BASE} cannot be installed, and --base names no other base"))?;
    if plan.fetched.is_empty() {
        let reason = "no repository has Essential or required packages, so this is an install into an empty root";
        parcel.gaps.push(Gap::note(Field::Packages, reason));
    }
    parcel.gaps.extend(plan.doubt.map(|fault| may_differ(&format!("in the base, {fault}"))));
    Ok(plan.fetched)
}

fn may_differ(fault: &str) -> Gap {
    Gap::plan_may_differ(format!("apt's own plan may differ: {fault}, and isoprof settles that by a simpler rule"))
}

fn package(id: Id, index: &Index) -> Package {
    let entry = index.entry(id);
    Package {
        name: index.name_of(id).to_owned(),
        version: index.version_of(id).to_owned(),
        manager: "dpkg".into(),
        arch: Some(if entry.is_portable { "all" } else { index.architecture }.into()),
        installed_bytes: entry.installed_bytes,
        download_bytes: entry.download_bytes,
        reship_bytes: entry.download_bytes,
        needed: None,
        used: None,
        requested: None,
    }
}
