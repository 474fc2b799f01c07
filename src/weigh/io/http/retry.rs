//! Which failures are worth another try, and how long to wait before it.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use reqwest::StatusCode;
use reqwest::header::RETRY_AFTER;

use super::address::authority;
use super::fault::Fault;
use super::wait::Waiter;

pub(super) const RETRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
/// A server that asks for longer pauses than this in all is reported instead.
const MOST_PAUSING: Duration = Duration::from_secs(30);

/// The first answer that is not a passing fault, or else the last one.
pub(super) fn retrying(
    waiter: &Waiter,
    attempt: impl Fn() -> Result<reqwest::Response, Fault>,
) -> Result<reqwest::Response> {
    let mut pausing_left = MOST_PAUSING;
    for retries in 0..RETRIES {
        let mut pause = FIRST_PAUSE * (1 << retries);
        match attempt() {
            Ok(answer) => {
                pause = pause.max(retry_after(&answer).unwrap_or_default());
                if !may_pass(answer.status()) || pause > pausing_left {
                    return Ok(answer);
                }
                if answer.status() == StatusCode::TOO_MANY_REQUESTS {
                    let host = authority(answer.url());
                    waiter.watch.notice(&format!("{host} has set a rate limit; trying again in {pause:.1?}"));
                }
            }
            Err(Fault::Lasting(error)) => return Err(error),
            Err(Fault::Unreachable(_) | Fault::BrokeOff(_)) => {}
        }
        pausing_left = pausing_left.saturating_sub(pause);
        waiter.pause(pause);
    }
    attempt().map_err(Fault::into_error)
}

fn may_pass(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500 | 502..=504)
}

/// The header holds either seconds or a date.
pub(super) fn retry_after(answer: &reqwest::Response) -> Option<Duration> {
    let value = answer.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = httpdate::parse_http_date(value).ok()?;
    date.duration_since(SystemTime::now()).ok()
}
