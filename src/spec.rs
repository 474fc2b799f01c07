//! The plain data that passes from the half that unpacks a parcel to the half that runs it.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A parcel's root on disk, and how to start its program.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unpacked {
    pub dir: PathBuf,
    /// Such as `linux` or `freebsd`. Only an image tells.
    pub os: Option<String>,
    /// As images spell it, such as `amd64`.
    pub architecture: Option<String>,
    pub startup: Startup,
    /// What a plain user could not set. A directory comes after all that is in it.
    pub withheld: Vec<Ownership>,
}

/// What an image's configuration says of its process.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Startup {
    pub entrypoint: Vec<String>,
    pub cmd: Vec<String>,
    /// `NAME=VALUE`.
    pub environment: Vec<String>,
    /// An absolute path, which may not exist yet.
    pub working_dir: String,
    pub user: User,
    /// In rising order.
    pub tcp_ports: Vec<u16>,
    pub stop_signal: Option<String>,
    pub volumes: Vec<String>,
}

impl Default for Startup {
    fn default() -> Self {
        Self {
            entrypoint: Vec::new(),
            cmd: Vec::new(),
            environment: Vec::new(),
            working_dir: "/".into(),
            user: User::default(),
            tcp_ports: Vec::new(),
            stop_signal: None,
            volumes: Vec::new(),
        }
    }
}

/// Whom the process runs as, by the parcel's own `/etc/passwd` and `/etc/group`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    pub uid: u32,
    pub gid: u32,
    /// The supplementary groups, of which `gid` is the first.
    pub groups: Vec<u32>,
    pub home: Option<String>,
}

/// The owner of one file, with what a change of owner clears or what names other users.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ownership {
    /// From the root, which is `.`. It passes through no symlink, but it may be one.
    pub path: PathBuf,
    pub uid: u32,
    pub gid: u32,
    /// The permission bits, which mean nothing for a symlink.
    pub mode: u32,
    pub xattrs: Vec<(OsString, Vec<u8>)>,
}

/// A file or directory of the host's that a parcel is shown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mount {
    /// Its path on the host.
    pub from: PathBuf,
    /// Its absolute path in the parcel.
    pub to: PathBuf,
    /// The service may change it.
    pub writable: bool,
}

/// Packages that were installed in a jail's root, on top of the host's base system.
pub struct Installed {
    pub dir: PathBuf,
    /// A ZFS snapshot of `dir`.
    pub snapshot: Option<String>,
    /// The names that service(8) takes, of the packages that were asked for.
    pub services: Vec<String>,
}
