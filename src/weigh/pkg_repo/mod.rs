//! `pkg:` parcels: what `pkg install` would fetch, worked out from a FreeBSD repository's catalogue.

mod abi;
mod base_libraries;
mod catalogue;
mod checksum;
mod envelope;
mod fetch;
mod files;
#[cfg_attr(target_os = "freebsd", path = "freebsd/mod.rs")]
#[cfg_attr(not(target_os = "freebsd"), path = "elsewhere.rs")]
mod host;
mod keys;
mod limits;
mod location;
mod lookup;
mod meta;
mod plan;
mod signature;
mod ucl;
mod version;

#[cfg(any(test, fuzzing))]
pub mod fuzz;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::Run;
use crate::record::{Bytes, Gap, LiveInstall, Package, Packages, Parcel, Repository};
use abi::Abi;
use catalogue::{Catalogue, Offer};
use keys::Keys;
use location::Location;
use plan::Plan;
use signature::Signer;

const OFFICIAL_REPOSITORY: &str = "https://pkg.FreeBSD.org/${ABI}";
const DEFAULT_BRANCH: &str = "quarterly";

/// What the catalogue says that an install will do, and where from.
#[cfg_attr(not(target_os = "freebsd"), expect(dead_code, reason = "only a live install reads it"))]
struct Prediction<'a> {
    catalogue: &'a Catalogue,
    plan: &'a Plan<'a>,
    location: &'a Location,
    /// The fingerprint of the trusted key that signed the catalogue.
    signed_by: Option<&'a str>,
    ca_files: &'a [PathBuf],
}

/// An ABI as pkg spells it.
pub(crate) fn pkg_abi(typed: &str) -> Result<String> {
    Ok(typed.parse::<Abi>()?.to_string())
}

/// Fills in `parcel` for `pkg install NAMES`.
pub(super) fn weigh(names: &[String], run: &Run, parcel: &mut Parcel) -> Result<()> {
    let options = run.options;
    let asked: Option<Abi> = options.pkg_abi.as_deref().map(str::parse).transpose()?;
    let assumed = asked.clone().unwrap_or_default().or(&host::abi()?);
    let official = || format!("{OFFICIAL_REPOSITORY}/{}", host::branch());
    let location = Location::parse(&options.pkg_repo.clone().unwrap_or_else(official), &assumed)?;
    let keys = Keys::load(options.pkg_keys.as_deref())?;

    run.watch.progress(&format!("the catalogue of {location}"), 0.0);
    let in_repository = || format!("the repository {location}");
    let envelope = fetch::catalogue(&location, run).with_context(in_repository)?;
    let signer = signature::check(&envelope.digest, &envelope.enclosures, &keys).with_context(in_repository)?;
    let catalogue = &envelope.payload;
    let system = system(catalogue, asked.as_ref()).with_context(in_repository)?.or(&assumed);
    let signed_by = match signer {
        Signer::Trusted(fingerprint) => Some(fingerprint),
        Signer::Unknown(reason) => {
            parcel.gaps.push(Gap::note("repository.signed_by", reason));
            None
        }
    };
    parcel.digest = Some(envelope.digest.to_string());
    parcel.platform = system.platform();
    let abi = Some(system.to_string());
    parcel.repository = Some(Repository { location: location.to_string(), abi, signed_by: signed_by.clone() });

    let plan = plan::resolve(catalogue, names, &system).with_context(in_repository)?;
    describe(&plan, parcel);
    if !options.pkg_files || options.wire_only {
        let reason = "a catalogue lists no files; --pkg-files reads the packages";
        parcel.gaps.extend(["executables", "privileged", "unpack_ms"].map(|field| Gap::absent(field, reason)));
    } else if let Err(error) = files::count(&plan.packages, &location, run, parcel) {
        parcel.gaps.push(failure("executables", error, run)?);
        parcel.gaps.extend(["privileged", "unpack_ms"].map(|field| Gap::absent(field, "a package could not be read")));
    }
    if options.live {
        run.watch.progress("pkg install, in a jail", 0.0);
        let prediction = Prediction {
            catalogue,
            plan: &plan,
            location: &location,
            signed_by: signed_by.as_deref(),
            ca_files: &options.ca_files,
        };
        match host::install(&prediction, run.watch) {
            Ok(live) => describe_live(live, parcel),
            Err(error) => parcel.gaps.push(failure("live", error, run)?),
        }
    }
    Ok(())
}

/// The gap for a step that failed by itself. One that was interrupted ends the parcel.
fn failure(field: &str, error: anyhow::Error, run: &Run) -> Result<Gap> {
    if run.watch.stop_requested() { Err(error) } else { Ok(Gap::failed(field, format!("{error:#}"))) }
}

/// The ABI that the catalogue holds, which must be the one asked for, if any was.
fn system(catalogue: &Catalogue, asked: Option<&Abi>) -> Result<Abi> {
    let held = catalogue.abi();
    let Some(asked) = asked else { return Ok(held) };
    ensure!(held.fits(asked), "its packages are for {held}, but --pkg-abi asks for {asked}");
    Ok(asked.clone().or(&held))
}

fn describe(plan: &Plan, parcel: &mut Parcel) {
    let mut total = |field, key, size: fn(&Offer) -> Option<Bytes>| {
        if let Some(offer) = plan.packages.iter().find(|offer| size(offer).is_none()) {
            parcel.gaps.push(Gap::failed(field, format!("the catalogue gives no {key} for {}", offer.label())));
        }
        plan.packages.iter().map(|offer| size(offer)).sum()
    };
    parcel.download_bytes = total("download_bytes", "pkgsize", |offer| offer.download_bytes);
    parcel.installed_bytes = total("installed_bytes", "flatsize", |offer| offer.installed_bytes);

    let item = |offer: &&Offer| Package {
        requested: None,
        name: offer.name.to_string(),
        version: offer.version.to_string(),
        manager: "pkg".into(),
        arch: Some(offer.abi.to_string()),
        installed_bytes: offer.installed_bytes,
        download_bytes: offer.download_bytes,
        reship_bytes: offer.download_bytes,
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
    if live.fetch_ms.is_none() {
        parcel.gaps.push(Gap::absent("live.fetch_ms", "pkg reads the packages of a directory in place"));
    }
    for service in &live.services {
        let gap = if service.start_ms.is_some() { Gap::absent } else { Gap::failed };
        parcel
            .gaps
            .extend(service.reason.iter().map(|reason| gap("live.services", format!("{}: {reason}", service.name))));
    }
    parcel.live = Some(live);
}
