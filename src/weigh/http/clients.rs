//! One client for each origin, with the authorities and client certificate set up for that host.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use reqwest::{Certificate, Client, ClientBuilder, Identity, Url, redirect};

use super::address::{authority, is_loopback};
use super::proxy::Proxy;
use crate::bom::without_bom;

pub(super) struct Clients {
    ca_files: Vec<PathBuf>,
    by_origin: Mutex<HashMap<(String, Option<Proxy>), Client>>,
}

impl Clients {
    pub(super) fn new(ca_files: Vec<PathBuf>) -> Self {
        Self { ca_files, by_origin: Mutex::default() }
    }

    pub(super) fn client(&self, url: &Url, proxy: Option<&Proxy>) -> Result<Client> {
        let mut clients = self.by_origin.lock().unwrap_or_else(PoisonError::into_inner);
        let origin = (url.origin().ascii_serialization(), proxy.cloned());
        if let Some(client) = clients.get(&origin) {
            return Ok(client.clone());
        }
        let client = self.build(url, proxy)?;
        clients.insert(origin, client.clone());
        Ok(client)
    }

    fn build(&self, url: &Url, proxy: Option<&Proxy>) -> Result<Client> {
        // This fails only when a provider is installed already, which serves as well.
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but builds wherever there is a C compiler"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = Client::builder()
            .user_agent(concat!("isoprof/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none());
        builder = match proxy {
            Some(proxy) => {
                builder.proxy(reqwest::Proxy::all(proxy.url().clone()).map_err(reqwest::Error::without_url)?)
            }
            None => builder.no_proxy(),
        };
        builder = if is_loopback(url) && url.scheme() == "http" {
            // Loading the system's authorities takes longer than a cached run.
            builder.tls_certs_only([])
        } else {
            self.with_certificates(builder, &authority(url))?
        };
        builder.build().context("cannot set up TLS")
    }

    fn with_certificates(&self, mut builder: ClientBuilder, host: &str) -> Result<ClientBuilder> {
        for file in &self.ca_files {
            builder = builder.tls_certs_merge(authorities(file)?);
        }
        for file in certs_d(host) {
            match file.extension().and_then(|extension| extension.to_str()) {
                Some("crt") => builder = builder.tls_certs_merge(authorities(&file)?),
                Some("cert") => {
                    let pem = [read(&file)?, read(&file.with_extension("key"))?].join(&b'\n');
                    let identity = Identity::from_pem(&pem);
                    builder = builder.identity(identity.with_context(|| format!("cannot use {}", file.display()))?);
                }
                _ => {}
            }
        }
        Ok(builder)
    }
}

/// The files that Docker and Podman keep for a host.
fn certs_d(host: &str) -> impl Iterator<Item = PathBuf> {
    let own = dirs::home_dir().map(|home| [home.join(".config/containers"), home.join(".docker")]);
    let system = ["/etc/containers", "/etc/docker", "/usr/local/etc/containers"].map(PathBuf::from);
    let listings =
        own.into_iter().flatten().chain(system).map(move |base| fs::read_dir(base.join("certs.d").join(host)));
    listings.flatten().flatten().flatten().map(|entry| entry.path())
}

fn authorities(file: &Path) -> Result<Vec<Certificate>> {
    let pem = read(file)?;
    let found = Certificate::from_pem_bundle(without_bom(&pem)).unwrap_or_default();
    ensure!(!found.is_empty(), "{} holds no PEM certificate", file.display());
    Ok(found)
}

fn read(file: &Path) -> Result<Vec<u8>> {
    fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}
