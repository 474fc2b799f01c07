//! One client for each way of reaching an origin, so that connections are used again.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use reqwest::{Client, Url, redirect};

use super::address::authority;
use super::proxy::Proxy;
use super::request::Peer;
use super::trust::{self, Trust};

#[derive(PartialEq, Eq, Hash)]
struct Route {
    origin: String,
    peer: Peer,
    proxy: Option<Proxy>,
}

pub(super) struct Clients<'a> {
    pub trust: Trust<'a>,
    by_route: Mutex<HashMap<Route, Client>>,
}

impl<'a> Clients<'a> {
    pub(super) fn new(trust: Trust<'a>) -> Self {
        Self { trust, by_route: Mutex::default() }
    }

    pub(super) fn client(&self, url: &Url, peer: &Peer, proxy: Option<&Proxy>) -> Result<Client> {
        let route = Route { origin: url.origin().ascii_serialization(), peer: peer.clone(), proxy: proxy.cloned() };
        let mut clients = self.by_route.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = clients.get(&route) {
            return Ok(client.clone());
        }
        let client = self.build(url, peer, proxy)?;
        clients.insert(route, client.clone());
        Ok(client)
    }

    fn build(&self, url: &Url, peer: &Peer, proxy: Option<&Proxy>) -> Result<Client> {
        let uses_tls = url.scheme() == "https" || proxy.is_some_and(|proxy| proxy.url().scheme() == "https");
        let own_host = authority(url);
        let tls = match peer {
            _ if !uses_tls => trust::trusting_no_one()?,
            // What is set up for a registry serves for its token service and its storage too.
            Peer::Registry { host, insecure } if *host != own_host => {
                self.trust.config(&[&own_host, host], *insecure)?
            }
            _ => self.trust.config(&[&own_host], peer.is_insecure())?,
        };
        let builder = Client::builder()
            .user_agent(concat!("isoprof/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .tls_backend_preconfigured(tls);
        let builder = match proxy {
            Some(proxy) => {
                let setting = reqwest::Proxy::all(proxy.url().clone()).ok();
                builder.proxy(setting.with_context(|| format!("cannot use {proxy}"))?)
            }
            None => builder.no_proxy(),
        };
        builder.build().context("cannot set up TLS")
    }
}
