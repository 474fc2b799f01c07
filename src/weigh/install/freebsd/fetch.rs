//! Gets a repository's catalogue, and judges its signature.

use std::io::Read;

use anyhow::{Context, Result, anyhow};

use super::catalogue::Catalogue;
use super::envelope::{self, Payload};
use super::meta::{self, Candidate};
use super::trust::Trust;
use crate::Watch;
use crate::record::Bytes;
use crate::weigh::install::download::{Attempt, Downloader};
use crate::weigh::install::location::Location;
use crate::weigh::install::session::Session;
use crate::weigh::install::signer::Signer;
use crate::weigh::io::digest::{Digest, Hashed};

/// A catalogue that is as well signed as it has to be.
pub(super) struct Fetched {
    pub catalogue: Catalogue,
    pub digest: Digest,
    pub signer: Signer,
    /// The size of its archive.
    pub stored: Bytes,
}

/// The first archive that exists decides. One that is refused is never a reason to try an older form.
pub(super) fn catalogue(location: &Location, trust: &Trust, session: Session) -> Result<Attempt<Fetched>> {
    let downloader = Downloader::new(location, session);
    let mut absence = anyhow!("nothing was asked for");
    for candidate in meta::candidates(location, session)? {
        let attempt = downloader.current(&candidate.archive, |archive| read(archive, &candidate, trust, session.watch));
        match attempt.with_context(|| format!("{:.200}", candidate.archive))? {
            Attempt::Absent(cause) => absence = cause,
            found => return Ok(found),
        }
    }
    Ok(Attempt::Absent(absence.context("it has no catalogue, neither data.pkg nor packagesite.pkg")))
}

fn read(archive: &mut dyn Read, candidate: &Candidate, trust: &Trust, watch: &dyn Watch) -> Result<Fetched> {
    let payload = Payload { name: &candidate.member, wants_blake2b: trust.public_key.is_some() };
    let parse = |records: &mut dyn Read| Catalogue::read(records, candidate.format);
    let mut counted = Hashed::new(archive, None);
    let envelope = envelope::open(&mut counted, payload, watch, parse)?;
    let signer = trust.check(&envelope.seal)?;
    Ok(Fetched { catalogue: envelope.payload, digest: envelope.seal.sha256, signer, stored: Bytes(counted.count()) })
}
