//! An answer whose body carries on from where a dropped connection left it.

use std::io::{self, Read};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::StatusCode;
use reqwest::header::{CONTENT_RANGE, ETAG, HeaderValue, RANGE};
use serde::Deserialize;

use super::address::authority;
use super::fault::root_cause;
use super::request::Request;
use super::retry::{RETRIES, retry_after};
use super::transport::Transport;

/// However well each one goes, a download is resumed no more often than this.
const RESUMES: u32 = 20;
/// A server that sends less than this in a timeout's worth of waiting has stalled.
const LEAST_PROGRESS: u64 = 16 << 10;
const COMPLAINT_BYTES: u64 = 64 << 10;
const COMPLAINT_CHARS: usize = 200;

pub(crate) struct Response<'a> {
    http: &'a Transport<'a>,
    request: Option<Request<'a>>,
    answer: reqwest::Response,
    /// Received but not yet read.
    chunk: bytes::Bytes,
    position: u64,
    resumes: u32,
    /// Since the last [`LEAST_PROGRESS`] bytes arrived.
    lull: Lull,
}

#[derive(Default)]
struct Lull {
    bytes: u64,
    waited: Duration,
    resumes: u32,
}

impl<'a> Response<'a> {
    pub(super) fn open(http: &'a Transport<'a>, request: Request<'a>) -> Result<Self> {
        let answer = http.send(&request)?;
        Ok(Self::new(http, answer, Some(request).filter(|request| request.form.is_none())))
    }

    fn new(http: &'a Transport<'a>, answer: reqwest::Response, request: Option<Request<'a>>) -> Self {
        Self { http, request, answer, chunk: bytes::Bytes::new(), position: 0, resumes: 0, lull: Lull::default() }
    }

    pub(crate) fn status(&self) -> StatusCode {
        self.answer.status()
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.answer.headers().get(name)?.to_str().ok()
    }

    /// The pulls that the registry says are left, from a header such as `76;w=21600`.
    pub(crate) fn pulls_left(&self) -> Option<u64> {
        self.header("ratelimit-remaining")?.split(';').next()?.trim().parse().ok()
    }

    /// Itself if its status is 200, and otherwise its [`Self::refusal`].
    pub(crate) fn success(self) -> Result<Self> {
        if self.status() == StatusCode::OK { Ok(self) } else { Err(self.refusal()) }
    }

    /// An unwanted status as an error, with the server's own words if it gave any.
    pub(crate) fn refusal(mut self) -> anyhow::Error {
        let (host, status) = (authority(self.answer.url()), self.status());
        let mut message = format!("{host} answered {status}");
        if status == StatusCode::TOO_MANY_REQUESTS {
            message = format!("the rate limit of {host} is reached (429)");
            message.extend(self.pulls_left().map(|left| format!(", with {left} pulls left")));
        }
        message.extend(retry_after(&self.answer).map(|wait| format!("; try again in {} s", wait.as_secs())));
        message.extend(self.complaint().map(|words| format!(": {words}")));
        anyhow!(message)
    }

    /// The first message of a registry's error document.
    fn complaint(&mut self) -> Option<String> {
        #[derive(Deserialize)]
        struct Complaints {
            errors: Vec<Complaint>,
        }
        #[derive(Deserialize)]
        struct Complaint {
            message: String,
        }
        let request = self.request.take()?;
        // A server that was sent a secret may echo it.
        let trusted_with_secret = request.headers.contains_key(reqwest::header::AUTHORIZATION)
            || request.authorizer.is_some_and(|authorizer| authorizer.authorization().is_some());
        if trusted_with_secret {
            return None;
        }
        let complaints: Complaints = serde_json::from_reader(self.take(COMPLAINT_BYTES)).ok()?;
        Some(complaints.errors.first()?.message.chars().take(COMPLAINT_CHARS).collect())
    }

    fn read_in_time(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            let (http, began) = (self.http, Instant::now());
            let chunk = http.waiter.wait(http.timeout.saturating_sub(self.lull.waited), self.answer.chunk())?;
            let Some(chunk) = chunk.map_err(io::Error::other)? else { return Ok(0) };
            self.lull.waited += began.elapsed();
            self.lull.bytes += chunk.len() as u64;
            if self.lull.bytes >= LEAST_PROGRESS {
                self.lull = Lull::default();
            }
            self.chunk = chunk;
        }
        let count = buffer.len().min(self.chunk.len());
        buffer[..count].copy_from_slice(&self.chunk.split_to(count));
        Ok(count)
    }

    /// Asks for the rest, and returns how many bytes the server sends again before it.
    fn resume(&mut self, cause: &io::Error) -> Result<u64> {
        let (host, position) = (authority(self.answer.url()), self.position);
        if cause.kind() == io::ErrorKind::TimedOut {
            // A connection that went quiet halfway is worth one more; a server that is always so is not.
            let hopeless = self.lull.resumes > 0 || position < LEAST_PROGRESS;
            ensure!(!hopeless, "{host} timed out: it stalled for {:?} after {position} bytes", self.http.timeout);
        }
        let worth_it = self.resumes < RESUMES && self.lull.resumes < RETRIES;
        let Some(request) = self.request.as_mut().filter(|_| worth_it) else {
            bail!("{host} broke off after {position} bytes, before the promised length: {}", root_cause(cause));
        };
        self.http.waiter.pause(Duration::from_millis(100) * self.lull.resumes);
        self.resumes += 1;
        self.lull = Lull { resumes: self.lull.resumes + 1, ..Lull::default() };

        request.headers.insert(RANGE, HeaderValue::try_from(format!("bytes={position}-"))?);
        let next = Self::new(self.http, self.http.send(request)?, None);
        let start = match next.status() {
            StatusCode::OK => Some(0),
            StatusCode::PARTIAL_CONTENT => next.header(CONTENT_RANGE.as_str()).and_then(range_start),
            _ => return Err(next.refusal().context(format!("the download broke off after {position} bytes"))),
        };
        let versions = next.header(ETAG.as_str()).zip(self.header(ETAG.as_str()));
        ensure!(versions.is_none_or(|(new, old)| new == old), "the file on {host} changed during the download");
        self.answer = next.answer;
        start
            .and_then(|start| position.checked_sub(start))
            .with_context(|| format!("{host} resumed at the wrong place"))
    }
}

fn range_start(content_range: &str) -> Option<u64> {
    content_range.strip_prefix("bytes ")?.split('-').next()?.parse().ok()
}

impl Read for Response<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut repeated = 0;
        loop {
            if self.http.waiter.watch.stop_requested() {
                return Err(io::Error::other("interrupted"));
            }
            let room = if repeated == 0 { buffer.len() } else { repeated.min(buffer.len() as u64) as usize };
            match self.read_in_time(&mut buffer[..room]) {
                Ok(count) if count > 0 && repeated > 0 => repeated -= count as u64,
                Ok(count) => {
                    self.position += count as u64;
                    return Ok(count);
                }
                Err(cause) => {
                    let resumed = self.resume(&cause);
                    // Whoever reads on after a failure must not wait all over again.
                    repeated = resumed
                        .inspect_err(|_| self.request = None)
                        .map_err(|it| io::Error::other(format!("{it:#}")))?;
                }
            }
        }
    }
}
