//! `pkg:` parcels: what `pkg install` would fetch, worked out from a FreeBSD repository's catalogue.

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
mod local_file;
mod location;
mod lookup;
mod meta;
mod plan;
mod repository;
mod session;
mod signature;
mod source;
mod target;
mod trust;
mod ucl;
mod version;
mod watched;

#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzz;

use std::cell::OnceCell;

use anyhow::{Context, Result, anyhow};

use crate::Watch;
use crate::record::{Field, Gap, Parcel};
use crate::spec::Installed;
use crate::sys::scratch::RunDir;
use crate::weigh::io::http::Http;
use crate::weigh::options::Options;
use plan::Plan;
use repository::Repository;
use session::Session;
use target::Target;

/// Checks an ABI as the user typed it.
pub(crate) fn pkg_abi(typed: &str) -> Result<String> {
    typed.parse::<Target>()?;
    Ok(typed.to_owned())
}

/// Weighs the `pkg:` parcels of one run.
pub(crate) struct Planner<'a> {
    session: Session<'a>,
    /// Read for the first parcel, so that all of them are weighed by one catalogue.
    repository: OnceCell<Result<Repository>>,
}

impl<'a> Planner<'a> {
    pub fn new(options: &'a Options, http: &'a Http<'a>, watch: &'a dyn Watch) -> Self {
        Self { session: Session { options, http, watch }, repository: OnceCell::new() }
    }

    /// Fills in `parcel` for `pkg install NAMES`.
    pub fn weigh(&self, names: &[String], parcel: &mut Parcel) -> Result<()> {
        let Session { options, watch, .. } = self.session;
        let repository = self.repository.get_or_init(|| Repository::read(self.session));
        let repository = repository.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        describe::repository(repository, parcel);

        let plan = plan::resolve(&repository.catalogue, names, &repository.system, watch);
        let plan = plan.with_context(|| format!("the repository {}", repository.location))?;
        describe::plan(&plan, parcel);
        if options.pkg_files && !options.wire_only {
            self.read_packages(&plan, repository, parcel)?;
        } else {
            let reason = "a catalogue lists no files; --pkg-files reads the packages";
            parcel.gaps.extend(
                [Field::Executables, Field::Privileged, Field::UnpackMs].map(|field| Gap::absent(field, reason)),
            );
        }
        if options.live {
            self.install(&plan, repository, parcel)?;
        }
        Ok(())
    }

    /// As [`Self::weigh`], and installs the packages for good.
    pub fn provision(
        &self,
        names: &[String],
        run_dir: &RunDir,
        zfs: Option<&str>,
        parcel: &mut Parcel,
    ) -> Result<Installed> {
        self.weigh(names, parcel)?;
        let Some(Ok(repository)) = self.repository.get() else { anyhow::bail!("the repository was not read") };
        let plan = plan::resolve(&repository.catalogue, names, &repository.system, self.session.watch)?;
        self.session.watch.progress("pkg install, in a jail", 0.0);
        live::provision(&plan, repository, self.session, run_dir, zfs)
    }

    fn read_packages(&self, plan: &Plan, repository: &Repository, parcel: &mut Parcel) -> Result<()> {
        let counted = files::count(&plan.packages, &repository.location, self.session, parcel);
        if let Err(error) = counted {
            parcel.gaps.push(self.failure(Field::Executables, error)?);
            let reason = "a package could not be read";
            parcel.gaps.extend([Field::Privileged, Field::UnpackMs].map(|field| Gap::absent(field, reason)));
        }
        Ok(())
    }

    fn install(&self, plan: &Plan, repository: &Repository, parcel: &mut Parcel) -> Result<()> {
        self.session.watch.progress("pkg install, in a jail", 0.0);
        match live::install(plan, repository, self.session) {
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
