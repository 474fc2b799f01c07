//! What is particular to a process on Linux.

use std::io;

use nix::sys::signal::Signal;

/// The number of the system call.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub const GETPPID: i64 = libc::SYS_getppid;
/// The bytes in one unit of `ru_maxrss`.
pub const MAX_RSS_UNIT: u64 = 1024;
/// Errors by which only this system's fences refuse.
pub const DENIALS: &[i32] = &[];

pub fn die_with_parent(die: bool) -> io::Result<()> {
    Ok(nix::sys::prctl::set_pdeathsig(die.then_some(Signal::SIGKILL))?)
}
