//! A repository whose catalogue has been read and whose signature has been judged.

use anyhow::{Context, Result, ensure};

use super::abi::Abi;
use super::catalogue::Catalogue;
use super::fetch::{self, Fetched};
use super::host::Host;
use super::source::{self, Source};
use super::trust::Trust;
use crate::record::Bytes;
use crate::weigh::install::download::Attempt;
use crate::weigh::install::location::Location;
use crate::weigh::install::session::Session;
use crate::weigh::install::signer::Signer;
use crate::weigh::io::digest::Digest;

pub(super) struct Repository {
    pub location: Location,
    #[cfg_attr(not(target_os = "freebsd"), expect(dead_code, reason = "only a live install reads it"))]
    pub trust: Trust,
    pub signer: Signer,
    pub catalogue: Catalogue,
    /// Of the catalogue.
    pub digest: Digest,
    /// The size of the catalogue's archive.
    pub stored: Bytes,
    /// The system that its packages are installed on.
    pub system: Abi,
    pub priority: i64,
}

impl Repository {
    /// Every repository of the run. There is at least one, and all are for one system.
    pub fn read_all(session: Session) -> Result<Vec<Self>> {
        let mut repositories = Vec::new();
        let mut common = Abi::default();
        for source in source::choose(session.options, &Host::detect(), session.watch)? {
            let assumed = source.assumed.clone();
            let Some(repository) = Self::read(source, session)? else { continue };
            let Self { location, system, .. } = &repository;
            ensure!(system.fits(&common), "the repository {location} is for {system}, but another is for {common}");
            common = common.or(system);
            repositories.push((repository, assumed));
        }
        ensure!(!repositories.is_empty(), "no repository has a catalogue; name one with --pkg-repo");
        let settled = |(repository, assumed)| Self { system: common.clone().or(&assumed), ..repository };
        Ok(repositories.into_iter().map(settled).collect())
    }

    fn read(source: Source, session: Session) -> Result<Option<Self>> {
        let Source { location, trust, asked, priority, may_be_absent, .. } = source;
        location.check_directory()?;
        session.watch.progress(&format!("the catalogue of {location}"), 0.0);
        let in_repository = || format!("the repository {location}");
        let fetched = match fetch::catalogue(&location, &trust, session).with_context(in_repository)? {
            Attempt::Found(fetched) => fetched,
            Attempt::Absent(_) if may_be_absent => {
                session.watch.notice(&format!("{location} has no catalogue, and is passed over"));
                return Ok(None);
            }
            Attempt::Absent(cause) => return Err(cause.context(in_repository())),
        };
        let Fetched { catalogue, digest, signer, stored } = fetched;
        let system = system(&catalogue, asked).with_context(in_repository)?;
        Ok(Some(Self { location, trust, signer, catalogue, digest, stored, system, priority }))
    }
}

/// The ABI that the catalogue holds, which must be the one asked for, if any was.
fn system(catalogue: &Catalogue, asked: Option<Abi>) -> Result<Abi> {
    let held = catalogue.abi();
    let Some(asked) = asked else { return Ok(held) };
    ensure!(held.fits(&asked), "its packages are for {held}, but --pkg-abi asks for {asked}");
    Ok(asked.or(&held))
}
