//! HTTP for registries and pkg repositories: vetted redirects, bounded retries and bodies that resume.
//! No error from here holds a password, a token or a URL's query.

mod address;
mod clients;
mod complaint;
mod fault;
mod no_proxy;
mod proxy;
mod request;
mod response;
mod retry;
mod transport;
mod trust;
mod verifier;
mod wait;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use reqwest::header::{AUTHORIZATION, HeaderMap};
use reqwest::{StatusCode, Url};

use super::settings_files::SettingsFiles;
use crate::Watch;
pub(crate) use address::{authority, is_loopback, strip_login, vet};
use clients::Clients;
use fault::Fault;
#[allow(unused_imports, reason = "only --live, on FreeBSD, runs pkg")]
pub(crate) use proxy::pkg_proxy;
pub(crate) use request::{Authorizer, Peer, Request, basic, basic_secrets};
pub(crate) use response::Response;
pub(crate) use transport::CONTENT_DIGEST;
use transport::Transport;
use trust::Trust;
use wait::Waiter;

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) struct Http<'a> {
    transport: Transport<'a>,
}

impl<'a> Http<'a> {
    /// `timeout` is the longest silence to bear. `ca_files` are trusted beside the system's authorities.
    pub(crate) fn new(timeout: Duration, ca_files: Vec<PathBuf>, watch: &'a dyn Watch) -> Self {
        let trust = Trust::new(ca_files, SettingsFiles::new(timeout, watch), watch);
        Self { transport: Transport { clients: Clients::new(trust), waiter: Waiter::new(watch), timeout } }
    }

    pub(crate) fn watch(&self) -> &dyn Watch {
        self.transport.waiter.watch
    }

    /// The certificates, logins and other settings of this run, each read once.
    pub(crate) fn files(&self) -> &SettingsFiles<'a> {
        &self.transport.clients.trust.files
    }

    /// The answer of whatever status, once redirects are followed and passing faults retried.
    pub(crate) fn send<'r>(&'r self, request: Request<'r>) -> Result<Response<'r>> {
        Response::open(&self.transport, request)
    }

    /// Asks a pkg repository for a file. A user and password in `url` are sent as Basic credentials, to that
    /// origin alone.
    pub(crate) fn get(&self, url: &Url, headers: HeaderMap) -> Result<Response<'_>> {
        let mut request = Request { headers, ..Request::get(url.clone(), Peer::PkgRepository) };
        if let Some((user, password)) = request::login_in(url) {
            request.headers.insert(AUTHORIZATION, basic(&user, &password));
            request.secrets = basic_secrets(&user, &password);
            strip_login(&mut request.url);
        }
        self.send(request)
    }

    /// Whether one request to `url` gets an answer, of whatever status.
    pub(crate) fn answers(&self, url: &Url, peer: &Peer) -> bool {
        let request = Request::get(url.clone(), peer.clone());
        self.transport.exchange(&request, url, HeaderMap::new()).is_ok()
    }

    /// Whether the server at this `http` URL wants TLS, which it shows by a 400 or by breaking off.
    pub(crate) fn wants_tls(&self, url: &Url, peer: &Peer) -> Result<bool> {
        let request = Request::get(url.clone(), peer.clone());
        match self.transport.exchange(&request, url, HeaderMap::new()) {
            Ok(answer) => Ok(answer.status() == StatusCode::BAD_REQUEST),
            Err(Fault::BrokeOff(_)) => Ok(true),
            Err(fault) => Err(fault.into_error()),
        }
    }
}
