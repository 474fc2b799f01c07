//! The host's pkg, set up in a jail's root with one repository.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use crate::sys::jail::{Jail, Root};
use crate::weigh::install::freebsd::repository::Repository;
use crate::weigh::install::local_file;
use crate::weigh::install::location::Location;
use crate::weigh::install::session::Session;
use crate::weigh::install::signer::Signer;
use crate::weigh::io::http::pkg_proxy;

/// Never /usr/sbin/pkg, which would install pkg on the host.
const ON_HOST: [&str; 2] = ["/usr/local/sbin/pkg-static", "/usr/local/sbin/pkg"];

const PROGRAM: &str = "/pkg";
const REPOSITORY: &str = "/repository";
/// pkg is told to look nowhere else, since a clone of a whole system names repositories of its own.
const REPOSITORIES: &str = "/etc/pkg/isoprof";
const KEYS: &str = "/etc/pkg/keys";
const PUBLIC_KEY: &str = "/etc/pkg/key.pub";
/// No package can put anything here, since /bin is read-only.
const NOWHERE: &str = "/bin/nothing";

/// pkg looks here too for the libraries of the base system.
const LIBRARIES_32: &str = "/usr/lib32";

const RESOLVER_FILES: [&str; 2] = ["/etc/resolv.conf", "/etc/hosts"];
const CA_BUNDLE: &str = "/etc/ssl/cert.pem";
const CA_DIRECTORY: &str = "/etc/ssl/certs";

/// Whether the code that comes with packages may run: shell and Lua scripts, triggers and services.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scripts {
    Run,
    Skip,
}

pub(super) fn find() -> Result<&'static Path> {
    let found = ON_HOST.into_iter().map(Path::new).find(|path| path.is_file());
    found.context("an install needs pkg, which this host lacks; run pkg bootstrap")
}

/// Nothing may have run in `root` yet.
pub(super) fn set_up(root: &Root, pkg: &Path, repository: &Repository, session: Session) -> Result<()> {
    root.share(pkg, PROGRAM)?;
    share_if_present(root, LIBRARIES_32)?;
    let url = match &repository.location {
        Location::Directory(directory) => {
            root.share(&directory.canonicalize()?, REPOSITORY)?;
            format!("file://{REPOSITORY}")
        }
        Location::Remote(url) => {
            let has_secret = !url.username().is_empty() || url.query().is_some();
            ensure!(!has_secret, "--live takes no login or query in the URL, since a package's scripts could read it");
            lend_network_files(root, &session.options.ca_files)?;
            repository.location.to_string()
        }
    };
    let mut entry = lend_trust(root, repository)?;
    entry["url"] = url.into();
    root.write(&format!("{REPOSITORIES}/isoprof.conf"), json!({ "isoprof": entry }).to_string())?;
    root.write("/etc/rc.conf.local", "local_startup=/usr/local/etc/rc.d\n")
}

/// pkg fetches the catalogue anew, so it must hold it to the same keys. Returns the settings that say so.
fn lend_trust(root: &Root, repository: &Repository) -> Result<Value> {
    if let Signer::Unknown(_) = repository.signer {
        return Ok(json!({ "signature_type": "none" }));
    }
    if let Some(key) = &repository.trust.public_key {
        root.write(PUBLIC_KEY, key)?;
        return Ok(json!({ "signature_type": "pubkey", "pubkey": PUBLIC_KEY }));
    }
    let keys = &repository.trust.keys;
    for (standing, fingerprints) in [("trusted", &keys.trusted), ("revoked", &keys.revoked)] {
        for fingerprint in fingerprints {
            let listing = json!({ "function": "sha256", "fingerprint": fingerprint });
            root.write(&format!("{KEYS}/{standing}/{fingerprint}"), listing.to_string())?;
        }
    }
    Ok(json!({ "signature_type": "fingerprints", "fingerprints": KEYS }))
}

/// What it takes to reach a server as the host does.
fn lend_network_files(root: &Root, ca_files: &[PathBuf]) -> Result<()> {
    for file in RESOLVER_FILES.into_iter().filter(|file| Path::new(file).is_file()) {
        root.write(file, fs::read(file)?)?;
    }
    let mut authorities = String::new();
    for file in ca_files {
        authorities += &certificates(file)?;
    }
    if Path::new(CA_BUNDLE).is_file() {
        authorities += &certificates(Path::new(CA_BUNDLE))?;
    }
    root.write(CA_BUNDLE, authorities)?;
    share_if_present(root, CA_DIRECTORY)
}

/// The certificates of a PEM file, without the private key that it may hold too.
fn certificates(file: &Path) -> Result<String> {
    let bytes = local_file::read(file)?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let mut pem = String::new();
    for certificate in CertificateDer::pem_slice_iter(text.as_bytes()) {
        let lines = textwrap::fill(&BASE64_STANDARD.encode(certificate?), 64);
        pem += &format!("-----BEGIN CERTIFICATE-----\n{lines}\n-----END CERTIFICATE-----\n");
    }
    Ok(pem)
}

fn share_if_present(root: &Root, directory: &str) -> Result<()> {
    if Path::new(directory).is_dir() {
        root.share(Path::new(directory), directory)?;
    }
    Ok(())
}

pub(super) fn command(jail: &Jail, scripts: Scripts, arguments: &[&str]) -> Command {
    let mut command = jail.command(PROGRAM);
    command.env("ASSUME_ALWAYS_YES", "yes").env("REPO_AUTOUPDATE", "no").env("REPOS_DIR", REPOSITORIES);
    // The jail has no syslog, and the host's should not hear of packages that it does not have.
    command.env("SYSLOG", "no");
    if scripts == Scripts::Skip {
        command.env("RUN_SCRIPTS", "no");
        // pkg 2.8 reads PKG_TRIGGERS_ENABLE but does not obey it.
        command.env("PKG_TRIGGERS_ENABLE", "no").env("PKG_TRIGGERS_DIR", NOWHERE);
        // A package could bring a pkg.conf that loads a plugin.
        command.args(["--config", NOWHERE]);
    }
    command.args(arguments);
    command
}

/// [`command`], through the proxy by which isoprof itself reaches `location`. No package's code sees the proxy's login.
pub(super) fn fetching(jail: &Jail, location: &Location, arguments: &[&str]) -> Result<Command> {
    let mut command = command(jail, Scripts::Skip, arguments);
    if let Location::Remote(url) = location {
        command.envs(pkg_proxy(url)?.map(|proxy| proxy.libfetch_variable()));
    }
    Ok(command)
}
