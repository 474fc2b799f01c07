//! An answer whose body carries on from where a dropped connection left it.

use std::io::{self, Read};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::percent_decode_str;
use reqwest::header::{CONTENT_RANGE, ETAG, HeaderValue, RANGE};
use reqwest::{Method, StatusCode};

use super::address::authority;
use super::complaint;
use super::fault::root_cause;
use super::request::{Peer, Request};
use super::retry::{RETRIES, retry_after};
use super::transport::{Transport, proxy_for};

/// However well each one goes, a download is resumed no more often than this.
const RESUMES: u32 = 20;
const PAUSE_STEP: Duration = Duration::from_millis(100);
/// Less than this in a timeout's worth of waiting is a stall, and less than this from a resume is no gain.
const LEAST_PROGRESS: u64 = 16 << 10;
const COMPLAINT_BYTES: u64 = 64 << 10;

pub(crate) struct Response<'a> {
    transport: &'a Transport<'a>,
    request: Request<'a>,
    answer: reqwest::Response,
    /// Received but not yet read.
    chunk: bytes::Bytes,
    /// How many bytes the reader has had.
    position: u64,
    /// How many of those a server that ignored `Range` has still to send again.
    to_skip: u64,
    lull: Lull,
    resumes: Resumes,
    /// Whoever reads on after a failure must not wait all over again.
    failure: Option<String>,
}

/// The time since the connection last gave [`LEAST_PROGRESS`] bytes, new or not.
#[derive(Default)]
struct Lull {
    bytes: u64,
    waited: Duration,
}

#[derive(Default)]
struct Resumes {
    forbidden: bool,
    in_all: u32,
    /// How many there have been since the download last gained ground.
    fruitless: u32,
    /// The position when it did.
    last_gain: u64,
}

impl<'a> Response<'a> {
    pub(super) fn open(transport: &'a Transport<'a>, request: Request<'a>) -> Result<Self> {
        let answer = transport.send(&request)?;
        let resumes = Resumes { forbidden: request.method != Method::GET, ..Resumes::default() };
        let (chunk, lull) = Default::default();
        Ok(Self { transport, request, answer, chunk, position: 0, to_skip: 0, lull, resumes, failure: None })
    }

    pub(crate) fn status(&self) -> StatusCode {
        self.answer.status()
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.answer.headers().get(name)?.to_str().ok()
    }

    /// Whether it comes from the origin that was asked, and not from one that a redirect led to.
    pub(crate) fn is_from_origin(&self) -> bool {
        self.answer.url().origin() == self.request.url.origin()
    }

    /// The pulls that the registry says are left, from a header such as `76;w=21600`.
    pub(crate) fn pulls_left(&self) -> Option<u64> {
        let count = self.header("ratelimit-remaining")?.split(';').next()?;
        count.trim().parse().ok()
    }

    /// Itself if its status is 200, and otherwise its [`Self::refusal`].
    pub(crate) fn success(self) -> Result<Self> {
        if self.status() == StatusCode::OK { Ok(self) } else { Err(self.refusal()) }
    }

    /// An unwanted status as an error, with the server's own words if it gave any.
    pub(crate) fn refusal(mut self) -> anyhow::Error {
        self.describe_refusal()
    }

    fn describe_refusal(&mut self) -> anyhow::Error {
        let host = authority(self.answer.url());
        let mut message = match (self.status(), self.pulls_left()) {
            (StatusCode::TOO_MANY_REQUESTS, Some(left)) => {
                format!("the rate limit of {host} is reached (429), with {left} pulls left")
            }
            (StatusCode::TOO_MANY_REQUESTS, None) => format!("the rate limit of {host} is reached (429)"),
            (status, _) => format!("{host} answered {status}"),
        };
        if let Some(wait) = retry_after(&self.answer) {
            message += &format!("; try again in {} s", wait.as_secs());
        }
        if let Some(words) = self.complaint() {
            message += &format!(": {words}");
        }
        anyhow!(message)
    }

    /// What the body of a refusal says.
    pub(crate) fn complaint(&mut self) -> Option<String> {
        self.resumes.forbidden = true;
        let mut body = Vec::new();
        self.take(COMPLAINT_BYTES).read_to_end(&mut body).ok()?;
        complaint::quote(&body, &self.secrets())
    }

    /// All that was sent which a message may not repeat.
    fn secrets(&self) -> Vec<String> {
        let mut secrets = self.request.secrets.clone();
        if let Some(authorizer) = self.request.authorizer {
            secrets.extend(authorizer.secrets());
        }
        let url = self.answer.url();
        if let Ok(Some(proxy)) = proxy_for(&self.request, url) {
            secrets.extend(proxy.secrets());
        }
        // isoprof writes the queries for a registry itself. Any other may be a signature or a key.
        let is_own_query = self.request.peer != Peer::PkgRepository && *url == self.request.url;
        if let Some(query) = url.query().filter(|_| !is_own_query) {
            secrets.push(percent_decode_str(query).decode_utf8_lossy().into_owned());
        }
        secrets
    }

    /// Leaves the chunk empty only at the end of the body.
    fn fill_chunk(&mut self) -> io::Result<()> {
        while self.chunk.is_empty() {
            let time_left = self.transport.timeout.saturating_sub(self.lull.waited);
            let began = Instant::now();
            let received = self.transport.waiter.wait(time_left, self.answer.chunk())?;
            let Some(chunk) = received.map_err(io::Error::other)? else {
                return if self.to_skip == 0 { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) };
            };
            self.lull.waited += began.elapsed();
            self.lull.bytes += chunk.len() as u64;
            if self.lull.bytes >= LEAST_PROGRESS {
                self.lull = Lull::default();
            }
            let skipped = self.to_skip.min(chunk.len() as u64);
            self.to_skip -= skipped;
            self.chunk = chunk.slice(skipped as usize..);
        }
        Ok(())
    }

    /// Fails if the download that `cause` ended is not worth another request.
    fn allow_resume(&mut self, cause: &io::Error) -> Result<()> {
        let (host, position) = (authority(self.answer.url()), self.position);
        let resumes = &mut self.resumes;
        if position - resumes.last_gain >= LEAST_PROGRESS {
            resumes.last_gain = position;
            resumes.fruitless = 0;
        }
        // A connection that went quiet halfway is worth one more; a server that is always so is not.
        let is_hopeless = resumes.forbidden || resumes.fruitless > 0 || position < LEAST_PROGRESS;
        if cause.kind() == io::ErrorKind::TimedOut && is_hopeless {
            bail!("{host} timed out: it stalled for {:?} after {position} bytes", self.transport.timeout);
        }
        if resumes.forbidden || resumes.in_all == RESUMES || resumes.fruitless == RETRIES {
            bail!("{host} broke off after {position} bytes, before the promised length: {}", root_cause(cause));
        }
        self.transport.waiter.pause(PAUSE_STEP * resumes.fruitless);
        resumes.in_all += 1;
        resumes.fruitless += 1;
        Ok(())
    }

    /// Asks for the rest of the body.
    fn resume(&mut self) -> Result<()> {
        let (host, position) = (authority(self.answer.url()), self.position);
        let old_version = self.answer.headers().get(ETAG).cloned();
        self.request.headers.insert(RANGE, HeaderValue::try_from(format!("bytes={position}-"))?);
        self.answer = self.transport.send(&self.request)?;
        self.lull = Lull::default();
        self.to_skip = 0;

        let start = match self.status() {
            StatusCode::OK => Some(0),
            StatusCode::PARTIAL_CONTENT => self.header(CONTENT_RANGE.as_str()).and_then(range_start),
            _ => return Err(self.describe_refusal().context(format!("the download broke off after {position} bytes"))),
        };
        if let (Some(old), Some(new)) = (&old_version, self.answer.headers().get(ETAG)) {
            ensure!(old == new, "the file on {host} changed during the download");
        }
        let sent_again = start.and_then(|start| position.checked_sub(start));
        self.to_skip = sent_again.with_context(|| format!("{host} resumed at the wrong place"))?;
        Ok(())
    }
}

fn range_start(content_range: &str) -> Option<u64> {
    let (start, _) = content_range.strip_prefix("bytes ")?.split_once('-')?;
    start.parse().ok()
}

impl Read for Response<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if self.transport.waiter.watch.stop_requested() {
                return Err(io::Error::other("interrupted"));
            }
            if let Some(failure) = &self.failure {
                return Err(io::Error::other(failure.clone()));
            }
            let Err(cause) = self.fill_chunk() else { break };
            if let Err(error) = self.allow_resume(&cause).and_then(|()| self.resume()) {
                self.failure = Some(format!("{error:#}"));
            }
        }
        let count = buffer.len().min(self.chunk.len());
        buffer[..count].copy_from_slice(&self.chunk.split_to(count));
        self.position += count as u64;
        Ok(count)
    }
}
