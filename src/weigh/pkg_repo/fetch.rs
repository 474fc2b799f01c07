//! Gets a repository's catalogue, from the cache when the server says that it has not changed.

use std::io::{self, Read};

use anyhow::{Context, Result, anyhow};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue, IF_MODIFIED_SINCE, IF_NONE_MATCH};
use serde::{Deserialize, Serialize};

use super::catalogue::Catalogue;
use super::envelope::{self, Envelope};
use super::location::{Location, Opened};
use super::meta::{self, Candidate};
use crate::weigh::Run;
use crate::weigh::cache::{Cache, Section};
use crate::weigh::http::Response;

/// A larger archive is read all the same, but is not cached.
const LARGEST_CACHED: usize = 48 << 20;

/// What tells a server which copy we have. In the cache, the archive as it came follows it, so that its
/// signature is checked on every run.
#[derive(Serialize, Deserialize)]
enum Validator {
    Tag(String),
    Modified(String),
}

pub(super) fn catalogue(location: &Location, run: &Run) -> Result<Envelope<Catalogue>> {
    let remote = matches!(location, Location::Remote(_));
    let cache = (remote && run.options.cache).then(|| Cache::open(Section::Catalogues)).flatten();
    let mut absence = anyhow!("nothing was asked for");
    for candidate in meta::candidates(location, &run.http)? {
        match attempt(location, &candidate, cache.as_ref(), run)
            .with_context(|| format!("{:.200}", candidate.archive))?
        {
            Ok(envelope) => return Ok(envelope),
            Err(Absent(cause)) => absence = cause,
        }
    }
    Err(absence.context("it has no catalogue, neither data.pkg nor packagesite.pkg"))
}

struct Absent(anyhow::Error);

fn attempt(
    location: &Location,
    candidate: &Candidate,
    cache: Option<&Cache>,
    run: &Run,
) -> Result<Result<Envelope<Catalogue>, Absent>> {
    let read = |archive: &mut dyn Read| {
        envelope::open(archive, &candidate.member, |payload| Catalogue::read(payload, candidate.format, run.watch))
    };
    let key = format!("{location}/{}", candidate.archive);
    let entry = cache.and_then(|cache| cache.load(&key));
    let cached = entry.as_ref().and_then(|entry| postcard::take_from_bytes::<Validator>(entry).ok());
    let conditions = HeaderMap::from_iter(cached.as_ref().and_then(|(validator, _)| validator.condition()));

    let opened = location.open(&candidate.archive, &run.http, conditions)?;
    let validator = match &opened {
        Opened::Download(response) if cache.is_some() => Validator::of(response),
        _ => None,
    };
    Ok(Ok(match (opened, cached) {
        (Opened::Missing(cause), _) => return Ok(Err(Absent(cause))),
        (Opened::Unchanged, Some((_, mut archive))) => read(&mut archive)?,
        (opened, _) => {
            let copy = validator.map(|validator| postcard::to_stdvec(&validator)).transpose()?;
            let mut copying = Copying { source: opened.contents()?, copy };
            let envelope = read(&mut copying)?;
            if let Some((cache, copy)) = cache.zip(copying.copy) {
                cache.store(&key, &copy);
            }
            envelope
        }
    }))
}

impl Validator {
    fn of(response: &Response) -> Option<Self> {
        let tag = response.header("etag").map(|tag| Self::Tag(tag.to_owned()));
        // A file that was written in this very second could change again and keep its date.
        let modified = response.header("last-modified").filter(|&date| Some(date) != response.header("date"));
        tag.or(modified.map(|date| Self::Modified(date.to_owned())))
    }

    fn condition(&self) -> Option<(HeaderName, HeaderValue)> {
        Some(match self {
            Self::Tag(tag) => (IF_NONE_MATCH, tag.parse().ok()?),
            Self::Modified(date) => (IF_MODIFIED_SINCE, date.parse().ok()?),
        })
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
        self.copy.take_if(|copy| copy.len() + count > LARGEST_CACHED);
        if let Some(copy) = &mut self.copy {
            copy.extend_from_slice(&buffer[..count]);
        }
        Ok(count)
    }
}
