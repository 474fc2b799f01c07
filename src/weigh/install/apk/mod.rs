//! `apk:` parcels: what `apk add` would fetch, worked out from the indexes of Alpine's repositories.

mod archive;
mod dependency;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzz;
mod index;
mod obstacle;
mod plan;
mod repository;
mod standings;
mod trust;
mod version;

use std::cell::{OnceCell, RefCell};

use anyhow::{Context, Result, anyhow};

use super::base::{Beneath, MinimalBase};
use super::describe::{self, Words};
use super::session::Session;
use super::similar;
use crate::Watch;
use crate::record::{Field, Gap, Package, Parcel, PlannedAs};
use index::{Id, Index};
use plan::Plan;
use repository::Repositories;

const WORDS: Words =
    Words { index: "index", download: "size", installed: "installed size", installed_is_optional: false };
const MINIMAL_BASE: &str = "alpine-base";
/// Its version begins with the two numbers of Alpine's release.
const NAMES_THE_RELEASE: &str = "alpine-release";

/// Weighs the `apk:` parcels of one run.
pub(super) struct Planner<'a> {
    session: Session<'a>,
    /// Read for the first parcel, so that all of them are weighed by the same indexes. A base's packages are added.
    repositories: OnceCell<Result<RefCell<Repositories>>>,
}

impl<'a> Planner<'a> {
    pub fn new(session: Session<'a>) -> Self {
        Self { session, repositories: OnceCell::new() }
    }

    /// Fills in `parcel` for `apk add NAMES`, on a system with this database or else on a minimal one.
    pub fn weigh(&self, names: &[String], database: Option<&[u8]>, parcel: &mut Parcel) -> Result<Beneath> {
        let watch = self.session.watch;
        let repositories = self.repositories.get_or_init(|| Repositories::read(self.session).map(RefCell::new));
        let repositories = repositories.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        let Repositories { index, architecture, provenance } = &mut *repositories.borrow_mut();
        describe::repositories(provenance, "--apk-keys", parcel);
        parcel.platform = Some(architecture.platform.into());

        let base = match database {
            Some(database) => index.read_installed(database, watch).context("the base's apk database")?,
            None => minimal_base(index, watch, parcel)?,
        };
        let plan = plan_named(index, names, &base, watch).with_context(|| describe::all_of(&parcel.repositories))?;

        let is_requested = |id| plan.requested.binary_search(&id).is_ok();
        let fetched =
            plan.fetched.iter().map(|&id| Package { requested: Some(is_requested(id)), ..package(id, index) });
        describe::packages(fetched.collect(), &WORDS, parcel);
        describe::no_files("an index lists no files", parcel);
        parcel.planned_as = Some(PlannedAs { manager: "apk 2.14".into(), recommends: None });
        if !plan.removed.is_empty() {
            let reason =
                "apk's own plan may differ: it refuses to remove a package that the base has asked for by name";
            parcel.gaps.push(Gap::plan_may_differ(reason.into()));
        }
        let displaced: Vec<_> = plan.displaced.iter().map(|&id| package(id, index)).collect();
        let requested: Vec<_> = plan.requested.iter().map(|&id| index.name_of(id)).collect();
        describe::base_changes(&requested, &displaced, parcel);

        if let Some(&id) = base.iter().find(|&&id| index.name_of(id) == NAMES_THE_RELEASE) {
            let offered = index.ids().find(|&other| other != id && index.name_of(other) == NAMES_THE_RELEASE);
            let offered = offered.map(|offered| index.version_of(offered));
            describe::other_release(NAMES_THE_RELEASE, 2, index.version_of(id), offered, parcel);
        }

        let is_minimal = database.is_none() && !base.is_empty();
        let minimal = is_minimal.then(|| MinimalBase::of(MINIMAL_BASE, base.iter().map(|&id| package(id, index))));
        Ok(Beneath { minimal, displaced })
    }
}

fn plan_named(index: &mut Index, names: &[String], base: &[Id], watch: &dyn Watch) -> Result<Plan> {
    let mut request = Vec::new();
    for typed in names {
        let condition = index.condition(typed)?;
        if !condition.is_conflict && index.providers(condition.name).next().is_none() {
            let known = index.ids().map(|id| index.name_of(id));
            return Err(similar::unknown(index.names.text(condition.name), known, watch));
        }
        request.push(condition);
    }
    plan::resolve(index, &request, base, watch)
}

fn minimal_base(index: &mut Index, watch: &dyn Watch, parcel: &mut Parcel) -> Result<Vec<Id>> {
    if index.names.find(MINIMAL_BASE).is_none_or(|name| index.providers(name).next().is_none()) {
        let reason = format!("no repository has {MINIMAL_BASE}, so this is an install into an empty root");
        parcel.gaps.push(Gap::note(Field::Packages, reason));
        return Ok(Vec::new());
    }
    let plan = plan_named(index, &[MINIMAL_BASE.into()], &[], watch);
    Ok(plan.with_context(|| format!("{MINIMAL_BASE} cannot be installed, and --base names no other base"))?.fetched)
}

fn package(id: Id, index: &Index) -> Package {
    let entry = index.entry(id);
    Package {
        name: index.name_of(id).to_owned(),
        version: index.version_of(id).to_owned(),
        manager: "apk".into(),
        arch: Some(index.names.text(entry.architecture).to_owned()).filter(|name| !name.is_empty()),
        installed_bytes: entry.installed_bytes,
        download_bytes: entry.download_bytes,
        reship_bytes: entry.download_bytes,
        needed: None,
        used: None,
        requested: None,
    }
}
