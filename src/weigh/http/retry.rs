//! Which failures are worth another try, how long to wait, and what to say when giving up.

use std::error::Error;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, anyhow, ensure};
use reqwest::header::RETRY_AFTER;
use reqwest::{Url, blocking};

use super::{Http, authority};

pub(super) const RETRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
/// A server that asks for more patience than this in all is reported instead.
const PATIENCE: Duration = Duration::from_secs(30);
const STOP_POLL: Duration = Duration::from_millis(20);

impl Http<'_> {
    /// The first answer that is not a passing fault, or else the last one.
    pub(super) fn retrying(
        &self,
        url: &Url,
        attempt: impl Fn() -> Result<blocking::Response>,
    ) -> Result<blocking::Response> {
        let mut patience = PATIENCE;
        let mut retries = 0;
        loop {
            ensure!(!self.watch.stop_requested(), "interrupted");
            let mut pause = FIRST_PAUSE * (1 << retries);
            match attempt() {
                Ok(answer) => {
                    let status = answer.status().as_u16();
                    pause = pause.max(retry_after(&answer).unwrap_or_default());
                    if !matches!(status, 408 | 429 | 500 | 502..=504) || retries == RETRIES || pause > patience {
                        return Ok(answer);
                    }
                    if status == 429 {
                        let host = authority(answer.url());
                        self.watch.notice(&format!("{host} has set a rate limit; trying again in {pause:.1?}"));
                    }
                }
                Err(error) => {
                    let error = error.downcast::<reqwest::Error>()?;
                    // A timeout has used up the user's patience already, and a bad certificate stays bad.
                    if retries == RETRIES || error.is_timeout() || is_about_certificate(&error) {
                        return Err(self.explain(url, &error));
                    }
                }
            }
            patience = patience.saturating_sub(pause);
            retries += 1;
            self.pause(pause);
        }
    }

    pub(super) fn pause(&self, length: Duration) {
        let began = Instant::now();
        while began.elapsed() < length && !self.watch.stop_requested() {
            std::thread::sleep(STOP_POLL);
        }
    }

    pub(super) fn explain(&self, url: &Url, error: &reqwest::Error) -> anyhow::Error {
        let host = authority(error.url().unwrap_or(url));
        let cause = root_cause(error);
        if error.is_timeout() {
            anyhow!("{host} timed out: no answer in {:?}; --timeout allows longer", self.timeout)
        } else if is_about_certificate(error) {
            anyhow!("cannot trust {host}: {cause}; name a private authority with --ca-file")
        } else {
            anyhow!("cannot reach {host}: {cause}")
        }
    }
}

pub(super) fn retry_after(answer: &blocking::Response) -> Option<Duration> {
    let value = answer.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until = || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    value.parse().ok().map(Duration::from_secs).or_else(until)
}

/// The innermost error, which says the most and holds no URL.
pub(super) fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

fn is_about_certificate(error: &reqwest::Error) -> bool {
    error.is_connect() && root_cause(error).contains("certificate")
}
