//! `syscall` and `raw-syscall`: getppid through the C library, and by the bare instruction.

use std::io;

use super::timed::{Prepared, repeating};
use super::workspace::Workspace;

pub fn prepare(_: &mut Workspace) -> Prepared {
    checked(|| nix::unistd::getppid().as_raw().into())
}

/// getppid cannot fail, so nothing sets errno for it. A filter's refusal comes back as a negative result.
fn checked(getppid: impl Fn() -> i64 + 'static) -> Prepared {
    if getppid() < 0 {
        return Err(io::Error::from_raw_os_error(libc::EPERM));
    }
    repeating(move || {
        getppid();
        Ok(())
    })
}

#[cfg(target_arch = "x86_64")]
pub fn prepare_raw(_: &mut Workspace) -> Prepared {
    checked(|| {
        let number = crate::sys::process::GETPPID;
        let result;
        // SAFETY: getppid takes no argument and touches no memory. The kernel keeps what a C call would keep.
        unsafe { std::arch::asm!("syscall", inout("rax") number => result, clobber_abi("C"), options(nostack)) };
        result
    })
}

#[cfg(target_arch = "aarch64")]
pub fn prepare_raw(_: &mut Workspace) -> Prepared {
    checked(|| {
        let number = crate::sys::process::GETPPID;
        let result;
        // SAFETY: getppid takes no argument and touches no memory. The kernel keeps what a C call would keep.
        // Linux and FreeBSD read the number from x8, macOS from x16.
        unsafe {
            std::arch::asm!("svc 0", in("x8") number, in("x16") number, lateout("x0") result, clobber_abi("C"), options(nostack));
        }
        result
    })
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub fn prepare_raw(_: &mut Workspace) -> Prepared {
    Err(io::Error::new(io::ErrorKind::Unsupported, "raw-syscall is written for x86-64 and AArch64 only"))
}
