//! `pkg:` parcels: what `pkg install` would fetch, worked out from a FreeBSD repository's catalogue.

mod abi;
mod base_libraries;
mod catalogue;
mod checksum;
mod elliptic;
mod envelope;
mod fetch;
mod files;
mod host;
mod keys;
mod limits;
#[cfg_attr(target_os = "freebsd", path = "freebsd/mod.rs")]
#[cfg_attr(not(target_os = "freebsd"), path = "elsewhere.rs")]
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

#[cfg(any(test, fuzzing))]
pub mod fuzz;

use std::cell::OnceCell;
use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow};

use crate::Watch;
use crate::record::{self, Bytes, Gap, LiveInstall, Package, Packages, Parcel};
use crate::weigh::http::Http;
use crate::weigh::options::Options;
use catalogue::CatalogueEntry;
use plan::Plan;
use repository::Repository;
use session::Session;
use target::Target;
use trust::Signer;

/// Checks an ABI as the user typed it.
pub(crate) fn pkg_abi(typed: &str) -> Result<String> {
    typed.parse::<Target>()?;
    Ok(typed.to_owned())
}

/// Weighs the `pkg:` parcels of one run.
pub(super) struct Planner<'a> {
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
        describe_repository(repository, parcel);

        let plan = plan::resolve(&repository.catalogue, names, &repository.system, watch);
        let plan = plan.with_context(|| format!("the repository {}", repository.location))?;
        describe(&plan, parcel);
        if !options.pkg_files || options.wire_only {
            let reason = "a catalogue lists no files; --pkg-files reads the packages";
            parcel.gaps.extend(["executables", "privileged", "unpack_ms"].map(|field| Gap::absent(field, reason)));
        } else if let Err(error) = files::count(&plan.packages, &repository.location, self.session, parcel) {
            parcel.gaps.push(self.failure("executables", error)?);
            let reason = "a package could not be read";
            parcel.gaps.extend(["privileged", "unpack_ms"].map(|field| Gap::absent(field, reason)));
        }
        if options.live {
            watch.progress("pkg install, in a jail", 0.0);
            match live::install(&plan, repository, self.session) {
                Ok((live, gaps)) => {
                    parcel.gaps.extend(gaps);
                    describe_live(live, parcel);
                }
                Err(error) => parcel.gaps.push(self.failure("live", error)?),
            }
        }
        Ok(())
    }

    /// The gap for a step that failed by itself. One that was interrupted ends the parcel.
    fn failure(&self, field: &str, error: anyhow::Error) -> Result<Gap> {
        if self.session.watch.stop_requested() { Err(error) } else { Ok(Gap::failed(field, format!("{error:#}"))) }
    }
}

fn describe_repository(repository: &Repository, parcel: &mut Parcel) {
    let signed_by = match &repository.signer {
        Signer::Trusted(fingerprint) => Some(fingerprint.clone()),
        Signer::Unknown(doubt) => {
            parcel.gaps.push(Gap::note("repository.signed_by", format!("{doubt}; --pkg-keys names keys to require")));
            None
        }
    };
    parcel.digest = Some(repository.digest.to_string());
    parcel.platform = repository.system.platform();
    let location = repository.location.to_string();
    parcel.repository = Some(record::Repository { location, abi: Some(repository.system.to_string()), signed_by });
}

fn describe(plan: &Plan, parcel: &mut Parcel) {
    let mut total = |field, key, size: fn(&CatalogueEntry) -> Option<Bytes>| {
        if let Some(entry) = plan.packages.iter().find(|entry| size(entry).is_none()) {
            parcel.gaps.push(Gap::failed(field, format!("the catalogue gives no {key} for {}", entry.label())));
        }
        plan.packages.iter().map(|entry| size(entry)).sum()
    };
    parcel.download_bytes = total("download_bytes", "pkgsize", |entry| entry.download_bytes);
    parcel.installed_bytes = total("installed_bytes", "flatsize", |entry| entry.installed_bytes);

    let item = |entry: &&CatalogueEntry| Package {
        name: entry.name.to_string(),
        version: entry.version.to_string(),
        manager: "pkg".into(),
        arch: Some(entry.abi.to_string()),
        installed_bytes: entry.installed_bytes,
        download_bytes: entry.download_bytes,
        reship_bytes: entry.download_bytes,
        needed: None,
    };
    parcel.packages =
        Some(Packages { count: plan.packages.len() as u64, items: plan.packages.iter().map(item).collect() });
    parcel.gaps.extend(plan.caveats.iter().map(|caveat| Gap::note("packages", caveat)));
    parcel.gaps.push(Gap::absent("needed", "packages have no entrypoint, and --keep does not apply to them"));
    parcel.gaps.push(Gap::absent("unowned", "every file comes in a package"));
}

fn describe_live(mut live: LiveInstall, parcel: &mut Parcel) {
    let predicted = parcel.packages.iter().flat_map(|packages| &packages.items);
    let predicted: BTreeSet<_> = predicted.map(|package| format!("{}-{}", package.name, package.version)).collect();
    live.matches_prediction = live.packages.iter().eq(&predicted)
        && parcel.download_bytes == Some(live.download_bytes)
        && parcel.installed_bytes == Some(live.installed_bytes);
    parcel.live = Some(live);
}
