//! What is particular to a process on FreeBSD.

use std::io;

use nix::errno::Errno;

/// The number of the system call.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub const GETPPID: i64 = 39;
/// The bytes in one unit of `ru_maxrss`.
pub const MAX_RSS_UNIT: u64 = 1024;
/// Errors by which only this system's fences refuse.
pub const DENIALS: &[i32] = &[libc::ECAPMODE, libc::ENOTCAPABLE];

pub fn die_with_parent(die: bool) -> io::Result<()> {
    let signal = if die { libc::SIGKILL } else { 0 };
    control_self(libc::PROC_PDEATHSIG_CTL, signal)
}

/// Keeps debuggers, and anything else that reads another process, away from this one.
pub fn forbid_tracing() -> io::Result<()> {
    control_self(libc::PROC_TRACE_CTL, libc::PROC_TRACE_CTL_DISABLE)
}

fn control_self(command: i32, mut value: i32) -> io::Result<()> {
    // SAFETY: every command used here reads one int through the pointer. Id zero is the caller.
    Errno::result(unsafe { libc::procctl(libc::P_PID, 0, command, (&raw mut value).cast()) })?;
    Ok(())
}
