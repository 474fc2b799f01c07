//! One traced thread, through ptrace(2) and /proc.

use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use libc::{c_int, c_long};
use nix::errno::Errno;

// The C libraries differ in which of these they name.
const SEIZE: c_long = 0x4206;
const LISTEN: c_long = 0x4208;
const GET_SYSCALL_INFO: c_long = 0x420e;
/// No processor has smaller pages, and a read that stays within one cannot half fail.
const PAGE: u64 = 4096;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tracee(pub i32);

/// The kernel's `ptrace_syscall_info`.
#[derive(Default)]
#[repr(C)]
pub struct CallInfo {
    kind_and_padding: u32,
    pub arch: u32,
    pointers: [u64; 2],
    /// At the end of the call, its result takes this place.
    pub number: u64,
    pub arguments: [u64; 6],
}

impl CallInfo {
    /// At the end of a call.
    pub fn has_failed(&self) -> bool {
        self.arguments[0].to_ne_bytes()[0] != 0
    }
}

impl Tracee {
    /// Its descendants are traced too, and all die with the tracer.
    pub fn seize(self) -> nix::Result<()> {
        let events = libc::PTRACE_O_TRACESECCOMP | libc::PTRACE_O_TRACEEXEC | libc::PTRACE_O_TRACESYSGOOD;
        let children = libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK | libc::PTRACE_O_TRACECLONE;
        self.request(SEIZE, events | children | libc::PTRACE_O_EXITKILL)
    }

    /// `signal` is delivered to it, unless it is zero.
    pub fn resume(self, signal: c_int) -> nix::Result<()> {
        self.request(libc::PTRACE_CONT as c_long, signal)
    }

    pub fn finish_the_call(self) -> nix::Result<()> {
        self.request(libc::PTRACE_SYSCALL as c_long, 0)
    }

    /// It stays stopped until SIGCONT, as it would without a tracer.
    pub fn leave_stopped(self) -> nix::Result<()> {
        self.request(LISTEN, 0)
    }

    fn request(self, request: c_long, data: c_int) -> nix::Result<()> {
        // SAFETY: none of these requests takes a pointer.
        let outcome = unsafe { libc::syscall(libc::SYS_ptrace, request, c_long::from(self.0), 0usize, data as usize) };
        Errno::result(outcome).map(drop)
    }

    pub fn call(self) -> io::Result<CallInfo> {
        let mut info = CallInfo::default();
        let size = size_of::<CallInfo>();
        // SAFETY: the kernel writes at most `size` bytes, and any bytes are a valid value.
        Errno::result(unsafe {
            libc::syscall(libc::SYS_ptrace, GET_SYSCALL_INFO, c_long::from(self.0), size, &raw mut info)
        })?;
        Ok(info)
    }

    pub fn bytes(self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let remote = [nix::sys::uio::RemoteIoVec { base: address as usize, len: length }];
        let pid = nix::unistd::Pid::from_raw(self.0);
        let count = nix::sys::uio::process_vm_readv(pid, &mut [io::IoSliceMut::new(&mut bytes)], &remote)?;
        if count < length { Err(Errno::EFAULT.into()) } else { Ok(bytes) }
    }

    /// Without its NUL.
    pub fn path_at(self, mut address: u64) -> io::Result<Vec<u8>> {
        let mut path = Vec::new();
        while path.len() < libc::PATH_MAX as usize {
            let piece = self.bytes(address, (PAGE - address % PAGE) as usize)?;
            let end = memchr::memchr(0, &piece);
            path.extend(&piece[..end.unwrap_or(piece.len())]);
            if end.is_some() {
                return Ok(path);
            }
            address += piece.len() as u64;
        }
        Err(Errno::EFAULT.into())
    }

    pub fn in_proc(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    /// Where one of its links in /proc leads, from the top of its mount namespace, which is the empty path.
    pub fn place(self, name: &str) -> io::Result<Vec<u8>> {
        let mut path = std::fs::read_link(self.in_proc(name))?.into_os_string().into_vec();
        path.pop_if(|last| *last == b'/');
        Ok(path)
    }
}
