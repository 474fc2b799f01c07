//! Tracing on FreeBSD. The kernel writes [`records`] to a file, as ktrace(2) describes, and [`replay`] reads them.

mod calls;
mod records;
mod replay;

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::errno::Errno;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

pub use replay::read;

const KTROP_SET: libc::c_int = 0;
const KTRFAC_INHERIT: libc::c_int = 0x4000_0000;
/// Past this the kernel stops tracing, which [`read`] then tells.
const LARGEST_FILE: libc::rlim_t = 1 << 30;

unsafe extern "C" {
    fn ktrace(file: *const libc::c_char, operation: libc::c_int, points: libc::c_int, pid: libc::pid_t) -> libc::c_int;
}

/// Has this process and its descendants traced. It must have its root before it names any path.
pub fn begin(file: &Path) -> io::Result<()> {
    File::create_new(file)?;
    let name = CString::new(file.as_os_str().as_bytes())?;
    let points = records::KINDS.iter().fold(KTRFAC_INHERIT, |points, kind| points | 1 << kind);
    // The trace keeps the limit that holds when it begins.
    let (soft, hard) = getrlimit(Resource::RLIMIT_FSIZE)?;
    setrlimit(Resource::RLIMIT_FSIZE, soft.min(LARGEST_FILE), hard)?;
    // SAFETY: the name is terminated, and is only read.
    let outcome = Errno::result(unsafe { ktrace(name.as_ptr(), KTROP_SET, points, libc::getpid()) });
    setrlimit(Resource::RLIMIT_FSIZE, soft, hard)?;
    Ok(outcome.map(drop)?)
}
