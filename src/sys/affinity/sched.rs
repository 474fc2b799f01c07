//! Which CPUs the calling thread runs on, on Linux and FreeBSD.

use std::io;

use libc::c_ulong;
use nix::errno::Errno;

const CALLER: libc::pid_t = 0;
/// As many as FreeBSD 14 and glibc allow. The libc crate's own mask for FreeBSD holds 256.
const MOST_CPUS: usize = 1024;
const WORD_BITS: usize = c_ulong::BITS as usize;

/// A set of CPUs, as the kernel reads it.
pub struct CpuMask([c_ulong; MOST_CPUS / WORD_BITS]);

impl CpuMask {
    const EMPTY: Self = Self([0; MOST_CPUS / WORD_BITS]);

    pub fn of(cpus: &[usize]) -> io::Result<Self> {
        let mut mask = Self::EMPTY;
        for cpu in cpus {
            let word = mask.0.get_mut(cpu / WORD_BITS).ok_or(Errno::EINVAL)?;
            *word |= 1 << (cpu % WORD_BITS);
        }
        Ok(mask)
    }

    pub fn of_the_caller() -> io::Result<Self> {
        let mut mask = Self::EMPTY;
        // SAFETY: the call writes no more bytes than it is told that there are.
        Errno::result(unsafe { libc::sched_getaffinity(CALLER, size_of_val(&mask.0), mask.0.as_mut_ptr().cast()) })?;
        Ok(mask)
    }

    pub fn apply(&self) -> io::Result<()> {
        self.apply_to(CALLER)
    }

    /// `id` is a thread's on Linux, and a process's on FreeBSD.
    pub fn apply_to(&self, id: libc::pid_t) -> io::Result<()> {
        // SAFETY: the call reads no more bytes than it is told that there are.
        Errno::result(unsafe { libc::sched_setaffinity(id, size_of_val(&self.0), self.0.as_ptr().cast()) })?;
        Ok(())
    }

    fn holds(&self, cpu: usize) -> bool {
        self.0.get(cpu / WORD_BITS).is_some_and(|word| word & (1 << (cpu % WORD_BITS)) != 0)
    }
}

pub fn current_cpu() -> Option<usize> {
    nix::sched::sched_getcpu().ok()
}

pub fn pin(cpus: &[usize]) -> io::Result<()> {
    CpuMask::of(cpus)?.apply()
}

/// A worker on Linux reads them from /proc instead, since a seccomp profile may kill for asking.
pub fn allowed_cpus() -> Option<Vec<usize>> {
    let allowed = CpuMask::of_the_caller().ok()?;
    Some((0..MOST_CPUS).filter(|&cpu| allowed.holds(cpu)).collect())
}

/// Moves to `cpu`, if that is one of the caller's, and keeps them all.
pub fn visit(cpu: usize) -> io::Result<()> {
    let allowed = CpuMask::of_the_caller()?;
    if allowed.holds(cpu) {
        pin(&[cpu])?;
        allowed.apply()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mask_holds_1024_cpus() {
        let mask = CpuMask::of(&[0, 256, 1023]).unwrap();
        assert_eq!(Vec::from_iter((0..2048).filter(|&cpu| mask.holds(cpu))), [0, 256, 1023]);
        assert!(CpuMask::of(&[1024]).is_err());
    }

    #[test]
    fn the_kernel_takes_the_mask_and_gives_it_back() {
        let cpu = current_cpu().unwrap();
        let pinned = std::thread::spawn(move || pin(&[cpu]).and_then(|()| CpuMask::of_the_caller()));
        assert_eq!(pinned.join().unwrap().unwrap().0, CpuMask::of(&[cpu]).unwrap().0);
    }
}
