//! Reads a file of a repository, from the cache when that is known to be current.

use std::io::{self, Read};

use anyhow::Result;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue, IF_MODIFIED_SINCE, IF_NONE_MATCH};
use serde::{Deserialize, Serialize};

use super::location::{Location, Opened};
use super::session::Session;
use crate::weigh::io::cache::{Cache, Section};
use crate::weigh::io::digest::Digest;
use crate::weigh::io::http::Response;
use crate::weigh::io::interruptible;

/// A larger file is read all the same, but is not cached.
const LARGEST_CACHED: usize = 48 << 20;

/// What tells a server which copy we have. In the cache, the file as it came follows it, so that its
/// signature is checked on every run.
#[derive(Serialize, Deserialize)]
enum Validator {
    Tag(String),
    Modified(String),
}

pub(super) enum Attempt<T> {
    Found(T),
    /// There is no such file, as this error says.
    Absent(anyhow::Error),
}

pub(super) struct Downloader<'a> {
    location: &'a Location,
    cache: Option<Cache>,
    session: Session<'a>,
}

impl<'a> Downloader<'a> {
    pub fn new(location: &'a Location, session: Session<'a>) -> Self {
        let is_cached = session.options.cache && matches!(location, Location::Remote(_));
        let cache = if is_cached { Cache::open(Section::Catalogues) } else { None };
        Self { location, cache, session }
    }

    /// Gives `read` a file that may change. If it refuses a cached copy, it is called again with the server's.
    pub fn current<T>(&self, path: &str, read: impl Fn(&mut dyn Read) -> Result<T>) -> Result<Attempt<T>> {
        let open = |conditions| self.location.open(path, self.session.http, conditions);
        let key = format!("{}/{path}", self.location);
        let entry = self.cache.as_ref().and_then(|cache| cache.load(&key));
        let cached = entry.as_ref().and_then(|entry| postcard::take_from_bytes::<Validator>(entry).ok());
        let condition = cached.as_ref().and_then(|(validator, _)| validator.condition());

        let mut opened = open(HeaderMap::from_iter(condition))?;
        if let (Opened::Unchanged, Some((_, mut contents))) = (&opened, cached) {
            if let Ok(outcome) = read(&mut contents) {
                return Ok(Attempt::Found(outcome));
            }
            // A run that required no signature may have cached a forgery, so the server's own copy decides.
            interruptible::check(self.session.watch)?;
            opened = open(HeaderMap::new())?;
        }
        let validator = match &opened {
            Opened::Download(response) => Validator::of(response),
            _ => None,
        };
        let header = validator.map(|validator| postcard::to_stdvec(&validator)).transpose()?;
        self.read_and_cache(opened, header.map(|header| (key, header)), read)
    }

    /// Gives `read` a file once. If `digest` is known, `read` must check it, and the cache needs no word from the server.
    pub fn fixed<T>(
        &self,
        path: &str,
        digest: Option<&Digest>,
        read: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<Attempt<T>> {
        let key = digest.map(Digest::to_string);
        if let Some(cached) = self.cache.as_ref().zip(key.as_ref()).and_then(|(cache, key)| cache.load(key)) {
            return read(&mut &cached[..]).map(Attempt::Found);
        }
        let opened = self.location.open(path, self.session.http, HeaderMap::new())?;
        self.read_and_cache(opened, key.map(|key| (key, Vec::new())), read)
    }

    /// `entry` is the key in the cache, and what stands there before the file.
    fn read_and_cache<T>(
        &self,
        opened: Opened,
        entry: Option<(String, Vec<u8>)>,
        read: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<Attempt<T>> {
        if let Opened::Missing(cause) = opened {
            return Ok(Attempt::Absent(cause));
        }
        let (key, copy) = entry.filter(|_| self.cache.is_some()).unzip();
        let mut copying = Copying { source: opened.contents(self.session.watch)?, copy };
        let outcome = read(&mut copying)?;
        if let (Some(cache), Some(key), Some(copy)) = (&self.cache, key, copying.copy) {
            cache.store(&key, &copy);
        }
        Ok(Attempt::Found(outcome))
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
