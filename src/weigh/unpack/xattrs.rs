//! Which of a file's extended attributes are unpacked. The rest would steer an overlay or the host's security policy.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// Overlays and container tools take these for instructions, although any user may write them.
const STEERING: [&[u8]; 4] =
    [b"user.overlay.", b"user.fuseoverlayfs.", b"user.containers.", b"user.rootlesscontainers"];
const OF_LINUX: [&[u8]; 3] = [b"security.capability", b"system.posix_acl_access", b"system.posix_acl_default"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Treatment {
    /// The file's owner may set it.
    Plain,
    /// It grants a privilege or names other users.
    Privileged,
    Dropped,
}

pub(super) fn treatment(name: &OsStr) -> Treatment {
    let name = name.as_bytes();
    if name.starts_with(b"user.") && !STEERING.iter().any(|prefix| name.starts_with(prefix)) {
        Treatment::Plain
    } else if cfg!(target_os = "linux") && OF_LINUX.contains(&name) {
        Treatment::Privileged
    } else {
        Treatment::Dropped
    }
}
