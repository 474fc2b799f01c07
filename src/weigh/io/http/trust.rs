//! Gathers the certificates to trust and to present: the system's, the user's, and those in `certs.d`.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use super::verifier::{Trusted, Verifier};
use crate::Watch;
use crate::weigh::io::settings_files::{SettingsFiles, listing, path_in};

const CERTS_D_AT_HOME: [&str; 3] = [".config/containers/certs.d", ".config/docker/certs.d", ".docker/certs.d"];
const CERTS_D_OF_SYSTEM: [&str; 3] =
    ["/etc/containers/certs.d", "/etc/docker/certs.d", "/usr/local/etc/containers/certs.d"];
const SYSTEM_DIRECTORY: &str = "/etc/ssl/certs";

type Certificates = Vec<CertificateDer<'static>>;

pub(super) struct Trust<'a> {
    pub files: SettingsFiles<'a>,
    ca_files: Vec<PathBuf>,
    watch: &'a dyn Watch,
    of_system: OnceLock<Certificates>,
}

impl<'a> Trust<'a> {
    pub(super) fn new(ca_files: Vec<PathBuf>, files: SettingsFiles<'a>, watch: &'a dyn Watch) -> Self {
        Self { files, ca_files, watch, of_system: OnceLock::new() }
    }

    /// TLS with all that `certs.d` holds for any of `hosts`.
    pub(super) fn config(&self, hosts: &[&str], insecure: bool) -> Result<ClientConfig> {
        let files: Vec<_> = hosts.iter().flat_map(|host| certs_d(host)).collect();
        let ending_in = |ending: &'static str| files.iter().filter(move |it| it.extension() == Some(ending.as_ref()));

        let mut trusted = Vec::new();
        for file in &self.ca_files {
            trusted.extend(self.certificates(file)?);
        }
        for file in ending_in("crt") {
            trusted.extend(self.certificates_or_warning(file));
        }
        trusted.extend_from_slice(self.of_system.get_or_init(|| self.load_system()));

        let identity = ending_in("cert").next().map(|file| self.identity(file)).transpose()?;
        build(if insecure { Trusted::Anyone } else { Trusted::Certificates(trusted) }, identity)
    }

    /// As in Go and OpenSSL, `SSL_CERT_FILE` stands in for the system's bundle but not for its directory.
    fn load_system(&self) -> Certificates {
        let Some(bundle) = path_in("SSL_CERT_FILE") else { return rustls_native_certs::load_native_certs().certs };
        let mut certificates = self.certificates_or_warning(&bundle);
        let directories = path_in("SSL_CERT_DIR").unwrap_or_else(|| SYSTEM_DIRECTORY.into());
        for directory in env::split_paths(&directories) {
            certificates.extend(rustls_native_certs::load_certs_from_paths(None, Some(&directory)).certs);
        }
        certificates
    }

    fn certificates_or_warning(&self, file: &Path) -> Certificates {
        self.certificates(file).unwrap_or_else(|error| {
            if !self.watch.stop_requested() {
                self.watch.notice(&format!("{error:#}; carrying on without it"));
            }
            Vec::new()
        })
    }

    fn certificates(&self, file: &Path) -> Result<Certificates> {
        let pem = self.read(file)?;
        let found: Certificates = CertificateDer::pem_slice_iter(pem.as_bytes()).map_while(Result::ok).collect();
        ensure!(!found.is_empty(), "{} holds no PEM certificate", file.display());
        Ok(found)
    }

    /// A client certificate, with the key that lies beside it.
    fn identity(&self, file: &Path) -> Result<CertifiedKey> {
        let chain = self.certificates(file)?;
        let key_file = file.with_extension("key");
        // The parser's own complaint could quote the key.
        let key = PrivateKeyDer::from_pem_slice(self.read(&key_file)?.as_bytes()).ok();
        let key = key.with_context(|| format!("{} holds no unencrypted PEM key", key_file.display()))?;
        let key = provider().key_provider.load_private_key(key);
        Ok(CertifiedKey::new(chain, key.with_context(|| format!("cannot use {}", key_file.display()))?))
    }

    fn read(&self, file: &Path) -> Result<Arc<str>> {
        self.files.text(file).with_context(|| format!("cannot read {}", file.display()))
    }
}

/// For a connection that will not use TLS. Loading the system's authorities takes longer than a cached run.
pub(super) fn trusting_no_one() -> Result<ClientConfig> {
    build(Trusted::Certificates(Vec::new()), None)
}

fn build(trusted: Trusted, identity: Option<CertifiedKey>) -> Result<ClientConfig> {
    let provider = provider();
    let verifier = Verifier { trusted, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(Arc::new(provider)).with_safe_default_protocol_versions()?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match identity {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds wherever there is a C compiler")]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// The files that Docker and Podman keep for a host, the user's own first.
fn certs_d(host: &str) -> Vec<PathBuf> {
    let mut directories = Vec::new();
    if let Some(home) = dirs::home_dir() {
        directories.extend(CERTS_D_AT_HOME.map(|path| home.join(path)));
    }
    directories.extend(CERTS_D_OF_SYSTEM.map(PathBuf::from));
    directories.iter().flat_map(|directory| listing(&directory.join(host))).collect()
}
