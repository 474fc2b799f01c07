//! Gets a repository's catalogue, from the cache when the server says that it has not changed.

use std::io::{self, Read};

use anyhow::{Context, Result, anyhow};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue, IF_MODIFIED_SINCE, IF_NONE_MATCH};
use serde::{Deserialize, Serialize};

use super::catalogue::Catalogue;
use super::envelope::{self, Payload};
use super::location::{Location, Opened};
use super::meta::{self, Candidate};
use super::session::Session;
use super::trust::{Signer, Trust};
use super::watched;
use crate::weigh::io::cache::{Cache, Section};
use crate::weigh::io::digest::Digest;
use crate::weigh::io::http::Response;

/// A larger archive is read all the same, but is not cached.
const LARGEST_CACHED: usize = 48 << 20;

/// What tells a server which copy we have. In the cache, the archive as it came follows it, so that its
/// signature is checked on every run.
#[derive(Serialize, Deserialize)]
enum Validator {
    Tag(String),
    Modified(String),
}

/// A catalogue that is as well signed as it has to be.
pub(super) struct Fetched {
    pub catalogue: Catalogue,
    pub digest: Digest,
    pub signer: Signer,
}

enum Attempt {
    Found(Fetched),
    /// There is no such archive, as this error says.
    Absent(anyhow::Error),
}

/// The first archive that exists decides. One that is refused is never a reason to try an older form.
pub(super) fn catalogue(location: &Location, trust: &Trust, session: Session) -> Result<Fetched> {
    let is_cached = session.options.cache && matches!(location, Location::Remote(_));
    let cache = if is_cached { Cache::open(Section::Catalogues) } else { None };
    let fetcher = Fetcher { location, trust, cache, session };
    let mut absence = anyhow!("nothing was asked for");
    for candidate in meta::candidates(location, session)? {
        let attempt = fetcher.attempt(&candidate).with_context(|| format!("{:.200}", candidate.archive))?;
        match attempt {
            Attempt::Found(fetched) => return Ok(fetched),
            Attempt::Absent(cause) => absence = cause,
        }
    }
    Err(absence.context("it has no catalogue, neither data.pkg nor packagesite.pkg"))
}

struct Fetcher<'a> {
    location: &'a Location,
    trust: &'a Trust,
    cache: Option<Cache>,
    session: Session<'a>,
}

impl Fetcher<'_> {
    fn attempt(&self, candidate: &Candidate) -> Result<Attempt> {
        let open = |conditions| self.location.open(&candidate.archive, self.session.http, conditions);
        let entry = self.cache.as_ref().and_then(|cache| cache.load(&self.cache_key(candidate)));
        let cached = entry.as_ref().and_then(|entry| postcard::take_from_bytes::<Validator>(entry).ok());
        let condition = cached.as_ref().and_then(|(validator, _)| validator.condition());

        let mut opened = open(HeaderMap::from_iter(condition))?;
        if let (Opened::Unchanged, Some((_, mut archive))) = (&opened, cached) {
            if let Ok(fetched) = self.read(&mut archive, candidate) {
                return Ok(Attempt::Found(fetched));
            }
            // A run that required no signature may have cached a forgery, so the server's own copy decides.
            watched::check(self.session.watch)?;
            opened = open(HeaderMap::new())?;
        }
        match opened {
            Opened::Missing(cause) => Ok(Attempt::Absent(cause)),
            opened => self.read_and_cache(opened, candidate).map(Attempt::Found),
        }
    }

    fn read_and_cache(&self, opened: Opened, candidate: &Candidate) -> Result<Fetched> {
        let validator = match &opened {
            Opened::Download(response) if self.cache.is_some() => Validator::of(response),
            _ => None,
        };
        let copy = validator.map(|validator| postcard::to_stdvec(&validator)).transpose()?;
        let mut copying = Copying { source: opened.contents(self.session.watch)?, copy };
        let fetched = self.read(&mut copying, candidate)?;
        if let (Some(cache), Some(copy)) = (&self.cache, copying.copy) {
            cache.store(&self.cache_key(candidate), &copy);
        }
        Ok(fetched)
    }

    fn read(&self, archive: &mut dyn Read, candidate: &Candidate) -> Result<Fetched> {
        let payload = Payload { name: &candidate.member, wants_blake2b: self.trust.public_key.is_some() };
        let parse = |records: &mut dyn Read| Catalogue::read(records, candidate.format);
        let envelope = envelope::open(archive, payload, self.session.watch, parse)?;
        let signer = self.trust.check(&envelope.seal)?;
        Ok(Fetched { catalogue: envelope.payload, digest: envelope.seal.sha256, signer })
    }

    fn cache_key(&self, candidate: &Candidate) -> String {
        format!("{}/{}", self.location, candidate.archive)
    }
}

impl Validator {
    fn of(response: &Response) -> Option<Self> {
        if let Some(tag) = response.header("etag") {
            return Some(Self::Tag(tag.to_owned()));
        }
        let modified = response.header("last-modified")?;
        // A file that was written in this very second could change again and keep its date.
        let is_settled = response.header("date") != Some(modified);
        is_settled.then(|| Self::Modified(modified.to_owned()))
    }

    fn condition(&self) -> Option<(HeaderName, HeaderValue)> {
        let (name, value) = match self {
            Self::Tag(tag) => (IF_NONE_MATCH, tag),
            Self::Modified(date) => (IF_MODIFIED_SINCE, date),
        };
        Some((name, value.parse().ok()?))
    }
}

/// Appends what is read to `copy`, and gives that up if it grows too large.
struct Copying<R> {
    source: R,
    copy: Option<Vec<u8>>,
}

impl<R: Read> Read for Copying<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        match &mut self.copy {
            Some(copy) if copy.len() + count <= LARGEST_CACHED => copy.extend_from_slice(&buffer[..count]),
            _ => self.copy = None,
        }
        Ok(count)
    }
}
