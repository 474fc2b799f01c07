//! Processes as the kernel lists them. See sysctl(3).

use std::io;
use std::time::Duration;

use libc::{c_int, kinfo_proc};
use nix::errno::Errno;
use nix::sys::signal::Signal;

use crate::fence::hosting::family::Member;
use crate::record::Bytes;
use crate::sys::affinity::CpuMask;

/// `KI_CRF_CAPABILITY_MODE`.
const CAPABILITY_MODE: u32 = 1;

fn listed(selector: &[c_int]) -> Vec<kinfo_proc> {
    let name = [&[libc::CTL_KERN, libc::KERN_PROC], selector].concat();
    let mut entries = Vec::<kinfo_proc>::with_capacity(if selector[0] == libc::KERN_PROC_PID { 1 } else { 256 });
    loop {
        let mut size = entries.capacity() * size_of::<kinfo_proc>();
        // SAFETY: the buffer has room for `size` bytes, and nothing is set.
        let outcome = unsafe {
            libc::sysctl(name.as_ptr(), name.len() as u32, entries.as_mut_ptr().cast(), &mut size, std::ptr::null(), 0)
        };
        match Errno::result(outcome) {
            // SAFETY: the kernel has filled that many entries.
            Ok(_) => unsafe { entries.set_len(size / size_of::<kinfo_proc>()) },
            Err(Errno::ENOMEM) => {
                entries.reserve(2 * entries.capacity());
                continue;
            }
            // It has ended.
            Err(_) => {}
        }
        entries.retain(|entry| entry.ki_stat != libc::SZOMB);
        return entries;
    }
}

fn entry(pid: i32) -> Option<kinfo_proc> {
    listed(&[libc::KERN_PROC_PID, pid]).pop()
}

fn member(entry: kinfo_proc) -> Member {
    let children_time = Duration::new(entry.ki_childtime.tv_sec as u64, entry.ki_childtime.tv_usec as u32 * 1000);
    let birth = entry.ki_start.tv_sec as u64 * 1_000_000 + entry.ki_start.tv_usec as u64;
    // A child that is disowned here goes to the keeper, with its times.
    Member { pid: entry.ki_pid, parent: entry.ki_ppid, birth, disowns_children: false, children_time }
}

pub fn processes() -> Vec<Member> {
    listed(&[libc::KERN_PROC_PROC]).into_iter().map(member).collect()
}

pub fn process(pid: i32) -> Option<Member> {
    entry(pid).map(member)
}

/// A jail has no first process that is spared signals.
pub fn heeds(_: i32, _: Signal) -> bool {
    true
}

pub fn processor_time(pid: i32) -> Option<Duration> {
    Some(Duration::from_micros(entry(pid)?.ki_runtime))
}

pub fn confine(pid: i32, cpus: &[usize]) -> io::Result<()> {
    match CpuMask::of(cpus)?.apply_to(pid) {
        Err(error) if error.raw_os_error() == Some(libc::ESRCH) => Ok(()),
        outcome => outcome,
    }
}

pub fn memory(pid: i32) -> io::Result<Bytes> {
    let page_size = nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE)?.ok_or(io::ErrorKind::Unsupported)?;
    Ok(Bytes(entry(pid).map_or(0, |entry| entry.ki_rssize as u64 * page_size as u64)))
}

/// They would only add to a message, and are not looked for here.
pub fn listeners(_: i32) -> Vec<std::net::SocketAddr> {
    Vec::new()
}

pub fn is_in_capability_mode(pid: i32) -> bool {
    entry(pid).is_some_and(|entry| entry.ki_cr_flags & CAPABILITY_MODE != 0)
}
