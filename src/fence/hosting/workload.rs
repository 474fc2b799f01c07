//! What is to be served.

use std::ffi::OsString;
use std::path::PathBuf;

use nix::sys::signal::Signal;

use crate::spec::{Mount, Ownership, User};

/// In a command or a variable, these stand for where the service is to listen, or a client to connect.
pub const HOST_PLACEHOLDER: &str = "{host}";
pub const PORT_PLACEHOLDER: &str = "{port}";

pub struct Workload {
    pub origin: Origin,
    /// Empty for the built-in server.
    pub argv: Vec<OsString>,
    /// All of a parcel's variables, or those that a command gets beside its caller's.
    pub environment: Vec<(String, String)>,
    /// `None` where each instance is told a free one.
    pub port: Option<u16>,
    pub stop_signal: Signal,
}

pub enum Origin {
    BuiltIn,
    /// A program of the host's, among the host's files.
    Host,
    Parcel(ParcelRoot),
}

/// The kind of an [`Origin`], which is known before anything has been fetched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OriginKind {
    BuiltIn,
    Host,
    Parcel,
}

/// The files of a parcel, which no instance changes.
#[allow(dead_code, reason = "each system reads its own fields")]
pub struct ParcelRoot {
    pub dir: PathBuf,
    /// A ZFS snapshot of `dir`.
    pub snapshot: Option<String>,
    /// It was installed on the host's base system, and runs only with that.
    pub needs_base: bool,
    pub user: User,
    pub working_dir: String,
    pub mounts: Vec<Mount>,
    /// What a plain user could not set while unpacking.
    pub withheld: Vec<Ownership>,
}

impl Workload {
    pub fn kind(&self) -> OriginKind {
        match self.origin {
            Origin::BuiltIn => OriginKind::BuiltIn,
            Origin::Host => OriginKind::Host,
            Origin::Parcel(_) => OriginKind::Parcel,
        }
    }

    pub fn parcel(&self) -> Option<&ParcelRoot> {
        match &self.origin {
            Origin::Parcel(root) => Some(root),
            Origin::BuiltIn | Origin::Host => None,
        }
    }
}

pub fn fill_in(text: &str, host: std::net::Ipv4Addr, port: u16) -> String {
    text.replace(HOST_PLACEHOLDER, &host.to_string()).replace(PORT_PLACEHOLDER, &port.to_string())
}
