//! What is particular to a process on macOS.

use std::io;

/// The number of the system call. On x86-64 it carries its class, which is 2 for the BSD calls.
pub const GETPPID: i64 = if cfg!(target_arch = "x86_64") { 2 << 24 | 39 } else { 39 };
/// The bytes in one unit of `ru_maxrss`.
pub const MAX_RSS_UNIT: u64 = 1;
/// Errors by which only this system's fences refuse.
pub const DENIALS: &[i32] = &[];

/// The kernel has no such signal. A worker still ends when its input closes.
pub fn die_with_parent(_die: bool) -> io::Result<()> {
    Ok(())
}
