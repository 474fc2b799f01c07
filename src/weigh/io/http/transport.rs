//! Takes a request as far as the headers of its final answer: through logins, retries and redirects.

use std::io;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION};
use reqwest::{StatusCode, Url};

use super::address::{authority, strip_login, vet};
use super::clients::Clients;
use super::fault::Fault;
use super::proxy::{Proxy, pkg_proxy, registry_proxy};
use super::request::{Peer, Request};
use super::retry::retrying;
use super::wait::Waiter;
use crate::weigh::io::limits;

/// The header in which a registry states the digest of what it sends.
pub(crate) const CONTENT_DIGEST: &str = "docker-content-digest";

pub(super) struct Transport<'a> {
    pub clients: Clients<'a>,
    pub waiter: Waiter<'a>,
    /// The longest silence to bear.
    pub timeout: Duration,
}

impl Transport<'_> {
    pub(super) fn send(&self, request: &Request) -> Result<reqwest::Response> {
        let Some(authorizer) = request.authorizer else { return self.send_with(request, None) };
        let sent = authorizer.authorization();
        let answer = self.send_with(request, sent.clone())?;
        // A challenge from where a redirect led must not draw out this origin's credentials.
        let challenged = answer.status() == StatusCode::UNAUTHORIZED && answer.url().origin() == request.url.origin();
        if challenged && authorizer.renew(sent.as_ref(), answer.headers())? {
            return self.send_with(request, authorizer.authorization());
        }
        Ok(answer)
    }

    fn send_with(&self, request: &Request, authorization: Option<HeaderValue>) -> Result<reqwest::Response> {
        let mut headers = request.headers.clone();
        if let Some(authorization) = authorization {
            headers.insert(AUTHORIZATION, authorization);
        }
        retrying(&self.waiter, || self.follow_redirects(request, headers.clone()))
    }

    fn follow_redirects(&self, request: &Request, mut headers: HeaderMap) -> Result<reqwest::Response, Fault> {
        let mut url = request.url.clone();
        let mut stated_digest = None;
        for _ in 0..=limits::REDIRECTS.max {
            let mut answer = self.exchange(request, &url, headers.clone())?;
            // The registry's own word counts, and not that of the storage to which it redirects.
            stated_digest = stated_digest.or(answer.headers().get(CONTENT_DIGEST).cloned());
            if let Some(digest) = &stated_digest {
                answer.headers_mut().insert(CONTENT_DIGEST, digest.clone());
            }
            let is_redirect = matches!(answer.status().as_u16(), 301..=303 | 307 | 308);
            if !is_redirect || request.form.is_some() {
                return Ok(answer);
            }
            let mut next = location(&answer).with_context(|| format!("{} redirects to nowhere", authority(&url)))?;
            vet(&url, &next, &request.peer)?;
            strip_login(&mut next);
            if next.origin() != request.url.origin() {
                headers.remove(AUTHORIZATION);
            }
            url = next;
        }
        Err(anyhow!(limits::REDIRECTS).context(format!("{} redirects in a loop", authority(&request.url))).into())
    }

    /// Sends `request` once, to `url`, which is its own or one that it was redirected to.
    pub(super) fn exchange(
        &self,
        request: &Request,
        url: &Url,
        headers: HeaderMap,
    ) -> Result<reqwest::Response, Fault> {
        let proxy = proxy_for(request, url)?;
        let client = self.clients.client(url, &request.peer, proxy.as_ref())?;
        let mut builder = client.request(request.method.clone(), url.clone()).headers(headers);
        if let Some(form) = &request.form {
            builder = builder.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form.clone());
        }
        let place = match &proxy {
            Some(proxy) => format!("{} through {proxy}", authority(url)),
            None => authority(url),
        };
        match self.waiter.wait(self.timeout, async { builder.send().await }) {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(error)) => Err(Fault::of(&error, &place, &request.peer)),
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                Err(anyhow!("{place} timed out: no answer in {:?}; --timeout allows longer", self.timeout).into())
            }
            Err(error) => Err(Fault::Lasting(error.into())),
        }
    }
}

fn location(redirect: &reqwest::Response) -> Option<Url> {
    let value = redirect.headers().get(LOCATION)?.to_str().ok()?;
    redirect.url().join(value).ok()
}

/// The proxy on the way to `url`, which is the request's own or one that it was redirected to.
pub(super) fn proxy_for(request: &Request, url: &Url) -> Result<Option<Proxy>> {
    match request.peer {
        // libfetch keeps to the proxy that it chose for the first URL.
        Peer::PkgRepository if cfg!(target_os = "freebsd") => pkg_proxy(&request.url),
        Peer::PkgRepository => pkg_proxy(url),
        Peer::Registry { .. } => registry_proxy(url),
    }
}
