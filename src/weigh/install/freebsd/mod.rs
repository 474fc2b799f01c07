//! `pkg:` parcels: what `pkg install` would fetch, worked out from the catalogues of FreeBSD's repositories.

mod abi;
mod base_libraries;
mod catalogue;
mod checksum;
mod describe;
mod elliptic;
mod envelope;
mod fetch;
mod files;
mod host;
mod keys;
mod limits;
#[cfg_attr(target_os = "freebsd", path = "live/mod.rs")]
#[cfg_attr(not(target_os = "freebsd"), path = "live/elsewhere.rs")]
mod live;
mod lookup;
mod meta;
mod offer;
mod plan;
mod repository;
mod signature;
mod source;
mod target;
mod trust;
mod ucl;
mod version;

#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzz;

use std::cell::OnceCell;

use anyhow::{Context, Result, anyhow};

use super::base::{BaseDatabases, Beneath};
use super::describe::no_files;
use super::session::Session;
use crate::record::{Field, Gap, Parcel};
use crate::spec::Installed;
use crate::sys::scratch::RunDir;
use catalogue::CatalogueEntry;
use offer::Offer;
use plan::Plan;
use repository::Repository;
use target::Target;

/// Checks an ABI as the user typed it.
pub(crate) fn pkg_abi(typed: &str) -> Result<String> {
    typed.parse::<Target>()?;
    Ok(typed.to_owned())
}

/// Weighs the `pkg:` parcels of one run.
pub(super) struct Planner<'a> {
    session: Session<'a>,
    /// Read for the first parcel, so that all of them are weighed by the same catalogues.
    repositories: OnceCell<Result<Vec<Repository>>>,
}

impl<'a> Planner<'a> {
    pub fn new(session: Session<'a>) -> Self {
        Self { session, repositories: OnceCell::new() }
    }

    /// Fills in `parcel` for `pkg install NAMES`.
    pub fn weigh(&self, names: &[String], base: Option<&BaseDatabases>, parcel: &mut Parcel) -> Result<Beneath> {
        let Session { options, watch, .. } = self.session;
        let repositories = self.repositories.get_or_init(|| Repository::read_all(self.session));
        let repositories = repositories.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        describe::repositories(repositories, parcel);

        let offer = offer_of(repositories);
        let installed = base.map_or(&[][..], |base| &base.pkg);
        let plan = plan::resolve(&offer, names, installed, &repositories[0].system, watch);
        let plan = plan.with_context(|| super::describe::all_of(&parcel.repositories))?;
        describe::plan(&plan, parcel);
        if options.pkg_files && !options.wire_only {
            self.read_packages(&plan, repositories, parcel)?;
        } else {
            no_files("a catalogue lists no files; --pkg-files reads the packages", parcel);
        }
        if options.live {
            self.install(&plan, installed.is_empty(), repositories, parcel)?;
        }
        Ok(Beneath { minimal: None, displaced: plan.displaced })
    }

    /// As [`Self::weigh`], and installs the packages for good.
    pub fn provision(
        &self,
        names: &[String],
        run_dir: &RunDir,
        zfs: Option<&str>,
        parcel: &mut Parcel,
    ) -> Result<Installed> {
        self.weigh(names, None, parcel)?;
        let Some(Ok(repositories)) = self.repositories.get() else { anyhow::bail!("no repository was read") };
        let offer = offer_of(repositories);
        let plan = plan::resolve(&offer, names, &[], &repositories[0].system, self.session.watch)?;
        let repository = sole_source(&plan, repositories)?;
        self.session.watch.progress("pkg install, in a jail", 0.0);
        live::provision(&plan, repository, self.session, run_dir, zfs)
    }

    fn read_packages(&self, plan: &Plan, repositories: &[Repository], parcel: &mut Parcel) -> Result<()> {
        let located = plan.packages.iter().map(|&entry| (entry, &home_of(entry, repositories).location));
        if let Err(error) = files::count(&Vec::from_iter(located), self.session, parcel) {
            parcel.gaps.push(self.failure(Field::Executables, error)?);
            let reason = "a package could not be read";
            parcel.gaps.extend([Field::Privileged, Field::UnpackMs].map(|field| Gap::absent(field, reason)));
        }
        Ok(())
    }

    fn install(&self, plan: &Plan, is_fresh: bool, repositories: &[Repository], parcel: &mut Parcel) -> Result<()> {
        self.session.watch.progress("pkg install, in a jail", 0.0);
        let installed = match is_fresh {
            true => {
                sole_source(plan, repositories).and_then(|repository| live::install(plan, repository, self.session))
            }
            false => Err(anyhow!("--live installs into a fresh jail, and the base has packages of its own")),
        };
        match installed {
            Ok((live, gaps)) => {
                parcel.gaps.extend(gaps);
                describe::live(live, plan, parcel);
            }
            Err(error) => parcel.gaps.push(self.failure(Field::Live, error)?),
        }
        Ok(())
    }

    /// The gap for a step that failed by itself. One that was interrupted ends the parcel.
    fn failure(&self, field: Field, error: anyhow::Error) -> Result<Gap> {
        if self.session.watch.stop_requested() {
            return Err(error);
        }
        Ok(Gap::failed(field, format!("{error:#}")))
    }
}

fn offer_of(repositories: &[Repository]) -> Offer<'_> {
    Offer(repositories.iter().map(|one| (&one.catalogue, one.priority)).collect())
}

fn sole_source<'a>(plan: &Plan, repositories: &'a [Repository]) -> Result<&'a Repository> {
    let has_all = |one: &&Repository| plan.packages.iter().all(|entry| one.catalogue.holds(entry));
    repositories.iter().find(has_all).context("a jail installs from one repository, and this plan draws on several")
}

fn home_of<'a>(entry: &CatalogueEntry, repositories: &'a [Repository]) -> &'a Repository {
    repositories.iter().find(|one| one.catalogue.holds(entry)).expect("a plan holds only its repositories' packages")
}
