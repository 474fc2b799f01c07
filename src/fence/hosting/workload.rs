//! What is to be served.

use std::ffi::OsString;
use std::path::PathBuf;

use nix::sys::signal::Signal;
use nix::sys::stat::Mode;

use crate::spec::{Mount, Ownership, User};

/// In a command or a variable, these stand for where the service is to listen, or a client to connect.
const HOST_PLACEHOLDER: &str = "{host}";
const PORT_PLACEHOLDER: &str = "{port}";
/// 022, which a runtime gives a parcel whatever its caller has.
#[cfg_attr(target_os = "macos", allow(dead_code, reason = "nothing is served there"))]
pub const PARCELS_UMASK: Mode = Mode::S_IWGRP.union(Mode::S_IWOTH);

pub struct Workload {
    pub origin: Origin,
    /// Empty for the built-in server.
    pub argv: Vec<OsString>,
    /// The user gave those words, so they may hold placeholders. An image's own are left as they are.
    pub argv_is_the_users: bool,
    pub parcels_environment: Vec<(String, String)>,
    /// These come after a parcel's variables or the caller's, and may hold placeholders.
    pub users_environment: Vec<(String, String)>,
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
    replace(&replace(text, HOST_PLACEHOLDER, &host.to_string()), PORT_PLACEHOLDER, &port.to_string())
}

pub fn has_port_placeholder(text: &str) -> bool {
    replace(text, PORT_PLACEHOLDER, "") != text
}

/// After a dollar sign it is a shell's own variable, and stays.
fn replace(text: &str, placeholder: &str, value: &str) -> String {
    let variable = format!("${placeholder}");
    Vec::from_iter(text.split(&variable).map(|piece| piece.replace(placeholder, value))).join(&variable)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shells_variables_are_no_placeholders() {
        assert_eq!(
            fill_in("port={port}; run ${host} {host}:${port}", [0; 4].into(), 80),
            "port=80; run ${host} 0.0.0.0:${port}"
        );
        assert!(!has_port_placeholder("${port}") && has_port_placeholder("-p{port}"));
    }
}
