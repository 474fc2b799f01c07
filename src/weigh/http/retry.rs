//! Which failures are worth another try, how long to wait, and what to say when giving up.

use std::error::Error;
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow};
use reqwest::Url;
use reqwest::header::RETRY_AFTER;

use super::{Http, authority};

pub(super) const RETRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
/// A server that asks for more patience than this in all is reported instead.
const PATIENCE: Duration = Duration::from_secs(30);

impl Http<'_> {
    /// The first answer that is not a passing fault, or else the last one.
    pub(super) fn retrying(
        &self,
        url: &Url,
        attempt: impl Fn() -> Result<reqwest::Response>,
    ) -> Result<reqwest::Response> {
        let mut patience = PATIENCE;
        let mut retries = 0;
        loop {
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
                    // A bad certificate stays bad.
                    if retries == RETRIES || is_about_certificate(&error) {
                        return Err(explain(url, &error));
                    }
                }
            }
            patience = patience.saturating_sub(pause);
            retries += 1;
            self.pause(pause);
        }
    }
}

pub(super) fn explain(url: &Url, error: &reqwest::Error) -> anyhow::Error {
    let (host, cause) = (authority(error.url().unwrap_or(url)), root_cause(error));
    if is_about_certificate(error) {
        anyhow!("cannot trust {host}: {cause}; name a private authority with --ca-file")
    } else {
        anyhow!("cannot reach {host}: {cause}")
    }
}

pub(super) fn retry_after(answer: &reqwest::Response) -> Option<Duration> {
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
