//! Processes as /proc shows them.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::Signal;
use nix::time::ClockId;
use nix::unistd::Pid;
use procfs::net::TcpState;
use procfs::process::{FDTarget, Process, all_processes};

use crate::fence::backend::os::processes::proportional_memory;
use crate::fence::hosting::family::Member;
use crate::record::Bytes;
use crate::sys::affinity::CpuMask;

pub fn processes() -> Vec<Member> {
    all_processes().into_iter().flatten().flatten().filter_map(member).collect()
}

pub fn process(pid: i32) -> Option<Member> {
    member(Process::new(pid).ok()?)
}

fn member(process: Process) -> Option<Member> {
    // A process whose first thread has ended is listed as dead while its others live.
    let stat = process.stat().ok().filter(|stat| stat.state != 'Z' || stat.num_threads > 1)?;
    let ticks = (stat.cutime + stat.cstime) as f64;
    let children_time = Duration::from_secs_f64(ticks / procfs::ticks_per_second() as f64);
    let disowns_children = stat.sigignore & (1 << (libc::SIGCHLD - 1)) != 0;
    Some(Member { pid: stat.pid, parent: stat.ppid, birth: stat.starttime, disowns_children, children_time })
}

/// The first process of a pid namespace never sees a signal that it has made no provision for.
pub fn heeds(pid: i32, signal: Signal) -> bool {
    let Ok(status) = Process::new(pid).and_then(|process| process.status()) else { return false };
    let is_first = status.nspid.is_some_and(|ids| ids.last() == Some(&1));
    let is_provided_for = (status.sigcgt | status.sigblk) & (1 << (signal as u64 - 1)) != 0;
    // One that is inside sigtimedwait, as an init is, shows no mask.
    let may_be_an_init = || processes().iter().any(|member| member.parent == pid);
    !is_first || is_provided_for || may_be_an_init()
}

pub fn processor_time(pid: i32) -> Option<Duration> {
    Some(ClockId::pid_cpu_clock_id(Pid::from_raw(pid)).ok()?.now().ok()?.into())
}

/// One that has just ended needs no confining.
pub fn confine(pid: i32, cpus: &[usize]) -> io::Result<()> {
    let mask = CpuMask::of(cpus)?;
    for thread in Process::new(pid).and_then(|process| process.tasks()).into_iter().flatten().flatten() {
        match mask.apply_to(thread.tid) {
            Err(error) if error.raw_os_error() == Some(Errno::ESRCH as i32) => {}
            outcome => outcome?,
        }
    }
    Ok(())
}

pub fn memory(pid: i32) -> io::Result<Bytes> {
    match proportional_memory(pid) {
        Some(bytes) => Ok(Bytes(bytes)),
        None if process(pid).is_none() => Ok(Bytes(0)),
        None => Err(io::Error::other("the memory of some of its processes can only be read by root")),
    }
}

/// Where it accepts TCP connections, as far as can be seen.
pub fn listeners(pid: i32) -> Vec<SocketAddr> {
    let Ok(process) = Process::new(pid) else { return Vec::new() };
    let inode = |target| if let FDTarget::Socket(inode) = target { Some(inode) } else { None };
    let own: Vec<_> = process.fd().into_iter().flatten().flatten().filter_map(|open| inode(open.target)).collect();
    let sockets = [process.tcp(), process.tcp6()].into_iter().flatten().flatten();
    let listening = sockets.filter(|socket| socket.state == TcpState::Listen && own.contains(&socket.inode));
    listening.map(|socket| socket.local_address).collect()
}
