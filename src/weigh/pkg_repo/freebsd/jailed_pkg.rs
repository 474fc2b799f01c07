//! The host's pkg, set up in a jail's root with one repository.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;

use crate::sys::jail::{Jail, Root};
use crate::weigh::pkg_repo::Prediction;
use crate::weigh::pkg_repo::location::Location;

/// Never /usr/sbin/pkg, which would install pkg on the host.
const ON_HOST: [&str; 2] = ["/usr/local/sbin/pkg-static", "/usr/local/sbin/pkg"];

const PROGRAM: &str = "/pkg";
const REPOSITORY: &str = "/repository";
const KEYS: &str = "/etc/pkg/keys";

/// pkg looks here too for the libraries of the base system.
const LIBRARIES_32: &str = "/usr/lib32";

const RESOLVER_FILES: [&str; 2] = ["/etc/resolv.conf", "/etc/hosts"];
const CA_BUNDLE: &str = "/etc/ssl/cert.pem";
const CA_DIRECTORY: &str = "/etc/ssl/certs";
const PROXY_VARIABLES: [&str; 4] = ["HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"];

pub(super) fn find() -> Result<&'static Path> {
    let found = ON_HOST.into_iter().map(Path::new).find(|path| path.is_file());
    found.context("--live needs pkg, which this host lacks; run pkg bootstrap")
}

/// Nothing may have run in `root` yet.
pub(super) fn set_up(root: &Root, pkg: &Path, prediction: &Prediction) -> Result<()> {
    root.share(pkg, PROGRAM)?;
    share_if_present(root, LIBRARIES_32)?;
    let url = match prediction.location {
        Location::Directory(directory) => {
            root.share(&directory.canonicalize()?, REPOSITORY)?;
            format!("file://{REPOSITORY}")
        }
        Location::Remote(url) => {
            let has_secret = !url.username().is_empty() || url.query().is_some();
            ensure!(!has_secret, "--live takes no login or query in the URL, since a package's scripts could read it");
            lend_network_files(root, prediction.ca_files)?;
            prediction.location.to_string()
        }
    };
    // pkg fetches the catalogue anew, and must hold it to the same key.
    let mut repository = json!({ "url": url });
    if let Some(fingerprint) = prediction.signed_by {
        write(
            root,
            &format!("{KEYS}/trusted/key"),
            json!({ "function": "sha256", "fingerprint": fingerprint }).to_string(),
        )?;
        repository = json!({ "url": url, "signature_type": "fingerprints", "fingerprints": KEYS });
    }
    write(root, "/etc/pkg/isoprof.conf", json!({ "isoprof": repository }).to_string())?;
    write(root, "/etc/rc.conf.local", "local_startup=/usr/local/etc/rc.d\n")
}

/// What it takes to reach a server as the host does.
fn lend_network_files(root: &Root, ca_files: &[PathBuf]) -> Result<()> {
    for file in RESOLVER_FILES.into_iter().filter(|file| Path::new(file).is_file()) {
        write(root, file, fs::read(file)?)?;
    }
    let bundles = ca_files.iter().map(PathBuf::as_path).chain(Some(Path::new(CA_BUNDLE)).filter(|it| it.is_file()));
    let mut authorities = Vec::new();
    for bundle in bundles {
        // Certificates alone, since a file may hold a private key too.
        for certificate in CertificateDer::pem_file_iter(bundle)? {
            let lines = BASE64_STANDARD.encode(certificate?);
            authorities.push(format!(
                "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
                textwrap::fill(&lines, 64)
            ));
        }
    }
    write(root, CA_BUNDLE, authorities.concat())?;
    share_if_present(root, CA_DIRECTORY)
}

fn share_if_present(root: &Root, directory: &str) -> Result<()> {
    if Path::new(directory).is_dir() { root.share(Path::new(directory), directory) } else { Ok(()) }
}

fn write(root: &Root, inside: &str, contents: impl AsRef<[u8]>) -> Result<()> {
    let path = root.path().join(inside.trim_start_matches('/'));
    path.parent().map(fs::create_dir_all).transpose()?;
    fs::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))
}

pub(super) fn command(jail: &Jail, arguments: &[&str]) -> Command {
    let mut command = jail.command(PROGRAM);
    // The jail has no syslog, and the host's should not hear of packages that it does not have.
    command.args(arguments).env("ASSUME_ALWAYS_YES", "yes").env("REPO_AUTOUPDATE", "no").env("SYSLOG", "no");
    command
}

/// [`command`], with the user's proxy.
pub(super) fn fetching(jail: &Jail, arguments: &[&str]) -> Command {
    let mut command = command(jail, arguments);
    command.envs(PROXY_VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command
}
