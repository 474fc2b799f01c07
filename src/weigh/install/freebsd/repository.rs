//! A repository whose catalogue has been read and whose signature has been judged.

use anyhow::{Context, Result, ensure};

use super::abi::Abi;
use super::catalogue::Catalogue;
use super::fetch;
use super::host::Host;
use super::location::Location;
use super::session::Session;
use super::source;
use super::trust::{Signer, Trust};
use crate::weigh::io::digest::Digest;

pub(super) struct Repository {
    pub location: Location,
    #[cfg_attr(not(target_os = "freebsd"), expect(dead_code, reason = "only a live install reads it"))]
    pub trust: Trust,
    pub signer: Signer,
    pub catalogue: Catalogue,
    /// Of the catalogue.
    pub digest: Digest,
    /// The system that its packages are installed on.
    pub system: Abi,
}

impl Repository {
    pub fn read(session: Session) -> Result<Self> {
        let source = source::choose(session.options, &Host::detect(), session.watch)?;
        let location = source.location;
        location.check_directory()?;
        session.watch.progress(&format!("the catalogue of {location}"), 0.0);
        let in_repository = || format!("the repository {location}");
        let fetched = fetch::catalogue(&location, &source.trust, session).with_context(in_repository)?;
        let system = system(&fetched.catalogue, source.asked).with_context(in_repository)?;
        Ok(Self {
            location,
            trust: source.trust,
            signer: fetched.signer,
            catalogue: fetched.catalogue,
            digest: fetched.digest,
            system: system.or(&source.assumed),
        })
    }
}

/// The ABI that the catalogue holds, which must be the one asked for, if any was.
fn system(catalogue: &Catalogue, asked: Option<Abi>) -> Result<Abi> {
    let held = catalogue.abi();
    let Some(asked) = asked else { return Ok(held) };
    ensure!(held.fits(&asked), "its packages are for {held}, but --pkg-abi asks for {asked}");
    Ok(asked.or(&held))
}
