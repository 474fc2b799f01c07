//! What is asked of a server, and on whose behalf.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Method, Url};

/// Whom isoprof is talking to. It decides the proxy and the trust, wherever a request is sent on to.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Peer {
    PkgRepository,
    Registry,
}

/// Answers a server's demands for credentials.
pub(crate) trait Authorizer: Sync {
    /// The `Authorization` header to send now.
    fn authorization(&self) -> Option<HeaderValue>;

    /// The server refused `sent` with `challenge`. Returns whether there is something new to try.
    fn renew(&self, sent: Option<&HeaderValue>, challenge: &HeaderMap) -> Result<bool>;
}

/// It is kept beside its answer, so that the body can be resumed.
pub(crate) struct Request<'a> {
    pub method: Method,
    pub url: Url,
    pub peer: Peer,
    pub headers: HeaderMap,
    /// The body of a POST. It holds a secret, so a redirect is not followed.
    pub form: Option<String>,
    pub authorizer: Option<&'a dyn Authorizer>,
}

impl Request<'_> {
    pub(crate) fn get(url: Url, peer: Peer) -> Self {
        Self { method: Method::GET, url, peer, headers: HeaderMap::new(), form: None, authorizer: None }
    }

    pub(crate) fn post(url: Url, peer: Peer, form: String) -> Self {
        Self { method: Method::POST, form: Some(form), ..Self::get(url, peer) }
    }
}

/// The `Authorization` header for a user and password.
pub(crate) fn basic(user: &str, password: &str) -> HeaderValue {
    let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
    HeaderValue::try_from(format!("Basic {encoded}")).expect("base64 is valid in a header")
}
