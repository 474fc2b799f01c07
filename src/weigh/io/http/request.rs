//! What is asked of a server, and on whose behalf.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Method, Url};

/// Whom isoprof is talking to. It decides the proxy and the trust, wherever a request is sent on to.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Peer {
    PkgRepository,
    Registry {
        /// As an image's name spells it.
        host: String,
        /// It may do without TLS, or with a certificate that is not trusted.
        insecure: bool,
    },
}

impl Peer {
    pub(crate) fn is_insecure(&self) -> bool {
        matches!(self, Self::Registry { insecure: true, .. })
    }
}

/// Answers a server's demands for credentials.
pub(crate) trait Authorizer: Sync {
    /// The `Authorization` header to send now.
    fn authorization(&self) -> Option<HeaderValue>;

    /// The server refused `sent` with `challenge`. Returns whether there is something new to try.
    fn renew(&self, sent: Option<&HeaderValue>, challenge: &HeaderMap) -> Result<bool>;

    /// What it has sent that no message may repeat.
    fn secrets(&self) -> Vec<String>;
}

/// It is kept beside its answer, so that the body can be resumed.
pub(crate) struct Request<'a> {
    pub method: Method,
    pub url: Url,
    pub peer: Peer,
    pub headers: HeaderMap,
    /// The body of a POST. It holds a secret, so a redirect is not followed.
    pub form: Option<String>,
    /// What the headers and the form hold that no message may repeat.
    pub secrets: Vec<String>,
    pub authorizer: Option<&'a dyn Authorizer>,
}

impl Request<'_> {
    pub(crate) fn get(url: Url, peer: Peer) -> Self {
        Self {
            method: Method::GET,
            url,
            peer,
            headers: HeaderMap::new(),
            form: None,
            secrets: Vec::new(),
            authorizer: None,
        }
    }

    pub(crate) fn post(url: Url, peer: Peer, form: String) -> Self {
        Self { method: Method::POST, form: Some(form), ..Self::get(url, peer) }
    }
}

/// The `Authorization` header for a user and password.
pub(crate) fn basic(user: &str, password: &str) -> HeaderValue {
    let encoded = encode_login(user, password);
    HeaderValue::try_from(format!("Basic {encoded}")).expect("base64 is valid in a header")
}

/// The forms in which a server could repeat what [`basic`] sends it.
pub(crate) fn basic_secrets(user: &str, password: &str) -> Vec<String> {
    // A user without a password is a token.
    let secret = if password.is_empty() { user } else { password };
    vec![secret.to_owned(), encode_login(user, password)]
}

fn encode_login(user: &str, password: &str) -> String {
    BASE64_STANDARD.encode(format!("{user}:{password}"))
}

/// The user and password in a URL.
pub(super) fn login_in(url: &Url) -> Option<(String, String)> {
    let decode = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
    let has_login = !url.username().is_empty() || url.password().is_some();
    has_login.then(|| (decode(url.username()), decode(url.password().unwrap_or_default())))
}
