//! The host's pkg, set up in a jail's root with one repository.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::jail::{Jail, Root};
use crate::weigh::pkg_repo::Prediction;
use crate::weigh::pkg_repo::location::Location;

/// Never /usr/sbin/pkg, which would install pkg on the host.
const ON_HOST: [&str; 2] = ["/usr/local/sbin/pkg-static", "/usr/local/sbin/pkg"];

const PROGRAM: &str = "/pkg";
const REPOSITORY: &str = "/repository";
const KEYS: &str = "/etc/pkg/keys";

/// What it takes to reach a server as the host does.
const NETWORK_FILES: [&str; 3] = ["/etc/resolv.conf", "/etc/hosts", "/etc/ssl/cert.pem"];
const AUTHORITIES: &str = "/etc/ssl/certs";
const PROXY_VARIABLES: [&str; 4] = ["HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"];

pub(super) fn find() -> Result<&'static Path> {
    let found = ON_HOST.into_iter().map(Path::new).find(|path| path.is_file());
    found.context("--live needs pkg, which this host lacks; run pkg bootstrap")
}

/// Nothing may have run in `root` yet.
pub(super) fn set_up(root: &Root, pkg: &Path, prediction: &Prediction) -> Result<()> {
    root.share(pkg, PROGRAM)?;
    let url = match prediction.location {
        Location::Directory(directory) => {
            root.share(&directory.canonicalize()?, REPOSITORY)?;
            format!("file://{REPOSITORY}")
        }
        Location::Remote(url) => {
            let has_secret = !url.username().is_empty() || url.query().is_some();
            ensure!(!has_secret, "--live takes no login or query in the URL, since a package's scripts could read it");
            for file in NETWORK_FILES.into_iter().filter(|file| Path::new(file).is_file()) {
                write(root, file, fs::read(file)?)?;
            }
            if Path::new(AUTHORITIES).is_dir() {
                root.share(Path::new(AUTHORITIES), AUTHORITIES)?;
            }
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
