//! What to weigh, and how.

use std::path::PathBuf;
use std::time::Duration;

use super::image::platform::Platform;
use super::io::http;

/// The parcels of a run and its settings. Begin with [`Options::new`], and then set fields.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// Each spelled as on the command line: `nginx:latest`, `oci:DIR`, `image.tar`, `dir:PATH`, `pkg:NAME`,
    /// `apt:NAME`, `apk:NAME`.
    pub parcels: Vec<String>,
    /// The platform to pick from an image. By default the only one that it has, or else this machine's.
    pub platform: Option<Platform>,
    /// Read no layer and no package, which gives download sizes alone.
    pub wire_only: bool,
    /// Use the user's cache of layer summaries and catalogues. On by default.
    pub cache: bool,
    /// Programs, files and directories that count as needed, beside the entrypoint.
    pub keep: Vec<String>,
    /// The parcels that others are weighed above.
    pub bases: Vec<String>,
    /// The URL or directory of each pkg repository, in place of this FreeBSD host's or FreeBSD's own.
    pub pkg_repos: Vec<String>,
    /// The ABI of the pkg repository, such as `FreeBSD:15:amd64` or `FreeBSD:15.1:amd64`.
    pub pkg_abi: Option<String>,
    /// A directory with fingerprints in `trusted` and `revoked`. A trusted key must then have signed the catalogue.
    pub pkg_keys: Option<PathBuf>,
    /// Stream the packages themselves, to count their executables.
    pub pkg_files: bool,
    /// Install the packages in a throwaway jail, which needs FreeBSD and root.
    pub live: bool,
    /// Let a live install run the scripts and services of a remote repository that no trusted key has signed.
    pub run_unverified_scripts: bool,
    /// Each `URL|DIR SUITE [COMPONENT]...`, in place of Debian 12's own repositories.
    pub apt_repos: Vec<String>,
    /// OpenPGP keyrings, or directories of them. One of their keys must then have signed each apt repository.
    pub apt_keys: Vec<PathBuf>,
    /// Count the packages that apt recommends. On by default, as in apt.
    pub recommends: bool,
    /// The URL or directory of each apk repository, in place of Alpine 3.22's own.
    pub apk_repos: Vec<String>,
    /// Public keys, or directories of them. One of them must then have signed each apk index.
    pub apk_keys: Vec<PathBuf>,
    /// The longest silence to bear from a server or a credential helper.
    pub timeout: Duration,
    /// PEM files of certificate authorities to trust beside the system's.
    pub ca_files: Vec<PathBuf>,
}

impl Options {
    /// These parcels, with the command line's defaults.
    pub fn new(parcels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            parcels: parcels.into_iter().map(Into::into).collect(),
            platform: None,
            wire_only: false,
            cache: true,
            keep: Vec::new(),
            bases: Vec::new(),
            pkg_repos: Vec::new(),
            pkg_abi: None,
            pkg_keys: None,
            pkg_files: false,
            live: false,
            run_unverified_scripts: false,
            apt_repos: Vec::new(),
            apt_keys: Vec::new(),
            recommends: true,
            apk_repos: Vec::new(),
            apk_keys: Vec::new(),
            timeout: http::DEFAULT_TIMEOUT,
            ca_files: Vec::new(),
        }
    }
}
