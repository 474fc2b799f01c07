//! HTTP for registries and pkg repositories: vetted redirects, bounded retries and bodies that resume.
//! No error from here holds a password, a token or a URL's query.

mod clients;
mod response;
mod retry;
mod wait;

use std::io;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION};
use reqwest::{RequestBuilder, StatusCode, Url};

use super::limits;
use crate::Watch;
use clients::Clients;
pub(crate) use response::Response;

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) struct Http<'a> {
    clients: Clients,
    reactor: wait::Reactor,
    timeout: Duration,
    watch: &'a dyn Watch,
}

/// Answers a server's demands for credentials.
pub(super) trait Authorizer: Sync {
    /// The `Authorization` header to send now.
    fn authorization(&self) -> Option<HeaderValue>;

    /// The server refused `sent` with `challenge`. Returns whether there is something new to try.
    fn renew(&self, sent: Option<&HeaderValue>, challenge: &HeaderMap) -> Result<bool>;
}

/// A GET, kept so that its body can be resumed.
struct Request<'a> {
    url: Url,
    headers: HeaderMap,
    authorizer: Option<&'a dyn Authorizer>,
}

impl<'a> Http<'a> {
    /// `timeout` is the longest silence to bear. `ca_files` are trusted beside the system's authorities.
    pub(crate) fn new(timeout: Duration, ca_files: Vec<PathBuf>, watch: &'a dyn Watch) -> Self {
        Self { clients: Clients::new(ca_files), reactor: wait::Reactor::default(), timeout, watch }
    }

    /// The answer of whatever status, once redirects are followed and passing faults retried. A user and
    /// password in `url` are sent as Basic credentials, to that origin alone.
    pub(crate) fn get(&self, url: &Url, mut headers: HeaderMap) -> Result<Response<'_>> {
        let mut url = url.clone();
        if !url.username().is_empty() {
            let decode = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
            headers.insert(AUTHORIZATION, basic(&decode(url.username()), &decode(url.password().unwrap_or(""))));
            strip_login(&mut url);
        }
        Response::open(self, Request { url, headers, authorizer: None })
    }

    /// [`Self::get`], with credentials that `authorizer` provides on demand.
    pub(super) fn get_as<'r>(
        &'r self,
        url: Url,
        headers: HeaderMap,
        authorizer: &'r dyn Authorizer,
    ) -> Result<Response<'r>> {
        Response::open(self, Request { url, headers, authorizer: Some(authorizer) })
    }

    /// Posts a form. It holds a secret, so a redirect is not followed.
    pub(super) fn post_form(&self, url: &Url, form: &str) -> Result<Response<'_>> {
        let answer = self.retrying(url, || {
            let post = self.clients.client(url)?.post(url.clone()).body(form.to_owned());
            self.exchange(url, post.header(CONTENT_TYPE, "application/x-www-form-urlencoded"))
        })?;
        Ok(Response::new(self, answer, None))
    }

    /// Whether the server at this `http` URL wants TLS, which it shows by a 400 or by breaking off.
    pub(super) fn wants_tls(&self, url: &Url) -> Result<bool> {
        let broke_off = match self.exchange(url, self.clients.client(url)?.get(url.clone())) {
            Ok(answer) => return Ok(answer.status() == StatusCode::BAD_REQUEST),
            Err(error) => error.downcast::<reqwest::Error>()?,
        };
        if broke_off.is_connect() { Err(retry::explain(url, &broke_off)) } else { Ok(true) }
    }

    /// One request, as far as its answer's headers. Only a fault that may pass is a `reqwest::Error`.
    fn exchange(&self, url: &Url, request: RequestBuilder) -> Result<reqwest::Response> {
        match self.wait(self.timeout, async { request.send().await }) {
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                bail!("{} timed out: no answer in {:?}; --timeout allows longer", authority(url), self.timeout)
            }
            answer => Ok(answer??),
        }
    }

    fn send(&self, request: &Request, extra: &HeaderMap) -> Result<reqwest::Response> {
        let mut headers = request.headers.clone();
        headers.extend(extra.clone());
        let attempt = |authorization: Option<HeaderValue>| {
            let mut headers = headers.clone();
            headers.extend(authorization.map(|value| (AUTHORIZATION, value)));
            self.retrying(&request.url, || self.follow(&request.url, headers.clone()))
        };
        let Some(authorizer) = request.authorizer else { return attempt(None) };
        let sent = authorizer.authorization();
        let answer = attempt(sent.clone())?;
        // A challenge from where a redirect led must not draw out this origin's credentials.
        let challenged = answer.status() == StatusCode::UNAUTHORIZED && answer.url().origin() == request.url.origin();
        if challenged && authorizer.renew(sent.as_ref(), answer.headers())? {
            return attempt(authorizer.authorization());
        }
        Ok(answer)
    }

    fn follow(&self, first: &Url, mut headers: HeaderMap) -> Result<reqwest::Response> {
        let mut url = first.clone();
        for _ in 0..=limits::REDIRECTS.max {
            let answer = self.exchange(&url, self.clients.client(&url)?.get(url.clone()).headers(headers.clone()))?;
            if !matches!(answer.status().as_u16(), 301..=303 | 307 | 308) {
                return Ok(answer);
            }
            let location = answer.headers().get(LOCATION).and_then(|value| url.join(value.to_str().ok()?).ok());
            let mut next = location.with_context(|| format!("{} redirects to nowhere", authority(&url)))?;
            vet(&url, &next)?;
            strip_login(&mut next);
            if next.origin() != first.origin() {
                headers.remove(AUTHORIZATION);
            }
            url = next;
        }
        Err(anyhow!(limits::REDIRECTS).context(format!("{} redirects in a loop", authority(first))))
    }
}

/// Refuses to be sent by `from` to a place less safe, or to one that only this machine can reach.
pub(super) fn vet(from: &Url, to: &Url) -> Result<()> {
    let (sender, place) = (authority(from), authority(to));
    match to.scheme() {
        "https" => {}
        "http" => ensure!(from.scheme() == "http", "{sender} points to {place} without TLS, which is refused"),
        other => bail!("{sender} points to a {other}: URL, which is refused"),
    }
    let inward = (is_loopback(to) && !is_loopback(from)) || (is_link_local(to) && from.host() != to.host());
    ensure!(!inward, "{sender} points to the local address {place}, which is refused");
    Ok(())
}

fn address(url: &Url) -> Option<IpAddr> {
    Some(url.host_str()?.trim_matches(['[', ']']).parse::<IpAddr>().ok()?.to_canonical())
}

pub(super) fn is_loopback(url: &Url) -> bool {
    url.host_str() == Some("localhost") || address(url).is_some_and(|ip| ip.is_loopback() || ip.is_unspecified())
}

fn is_link_local(url: &Url) -> bool {
    address(url).is_some_and(|ip| match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    })
}

/// The host and port: all of a URL that is safe to show.
pub(crate) fn authority(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))
}

pub(crate) fn strip_login(url: &mut Url) {
    // These fail only for a URL that cannot hold a login.
    let _ = (url.set_username(""), url.set_password(None));
}

pub(super) fn basic(user: &str, password: &str) -> HeaderValue {
    let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
    HeaderValue::try_from(format!("Basic {encoded}")).expect("base64 is valid in a header")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_cannot_point_inward_or_drop_tls() {
        let allowed = |from: &str, to: &str| vet(&from.parse().unwrap(), &to.parse().unwrap()).is_ok();
        assert!(allowed("https://registry.test", "https://storage.test/blob?signature=1"));
        assert!(allowed("http://127.0.0.1:5000", "http://localhost:5001"));
        for to in ["http://storage.test", "file:///etc/passwd", "https://127.1", "https://[::ffff:127.0.0.1]"] {
            assert!(!allowed("https://registry.test", to), "{to}");
        }
        assert!(!allowed("http://127.0.0.1:5000", "http://169.254.0.1"));
    }
}
