//! What a directory's reader asks of FreeBSD and macOS.

use std::io;
use std::os::fd::OwnedFd;

use nix::dir::Dir;
use nix::sys::statfs::fstatfs;

use crate::weigh::fs::layer::Capabilities;

/// File systems that show the kernel's state and store no files.
const KERNEL_VIEWS: [&str; 9] =
    ["autofs", "debugfs", "devfs", "fdescfs", "lindebugfs", "linprocfs", "linsysfs", "mqueuefs", "procfs"];

pub(super) fn is_kernel_view(directory: &OwnedFd) -> io::Result<bool> {
    Ok(KERNEL_VIEWS.contains(&fstatfs(directory)?.filesystem_type_name()))
}

/// Only Linux has file capabilities.
pub(super) fn capabilities(_directory: &Dir, _name: &[u8]) -> io::Result<Capabilities> {
    Ok(Capabilities::default())
}
