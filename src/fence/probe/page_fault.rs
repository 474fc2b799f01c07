//! `page-fault`: the first write to a page of anonymous memory, with its share of mapping and unmapping.

use std::ffi::c_void;
use std::io;
use std::num::NonZeroUsize;
use std::ptr::NonNull;

use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use nix::unistd::{SysconfVar, sysconf};

use super::timed::{Prepared, Probe};
use super::workspace::Workspace;

/// Too few for a huge page, which would take one fault for all of them.
const PAGES: usize = 32;

struct Mapping {
    start: NonNull<c_void>,
    length: NonZeroUsize,
}

impl Mapping {
    fn new(length: NonZeroUsize) -> io::Result<Self> {
        // SAFETY: the kernel chooses the address, so no existing memory is affected.
        let start = unsafe {
            mmap_anonymous(None, length, ProtFlags::PROT_READ | ProtFlags::PROT_WRITE, MapFlags::MAP_PRIVATE)
        }?;
        Ok(Self { start, length })
    }

    fn touch(&mut self, offset: usize) {
        assert!(offset < self.length.get());
        // SAFETY: the offset is inside this writable mapping.
        unsafe { self.start.cast::<u8>().add(offset).write_volatile(1) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the whole of a mapping that nothing else refers to.
        let _ = unsafe { munmap(self.start, self.length.get()) };
    }
}

pub fn prepare(_: &mut Workspace) -> Prepared {
    let page = sysconf(SysconfVar::PAGE_SIZE)?.unwrap_or_default() as usize;
    let length = NonZeroUsize::new(page * PAGES).ok_or_else(|| io::Error::other("the page size is unknown"))?;
    Ok(Box::new(Faults { page, length }))
}

struct Faults {
    page: usize,
    length: NonZeroUsize,
}

impl Probe for Faults {
    fn run(&mut self, operations: u64) -> io::Result<()> {
        for _ in 0..operations / self.cycle() {
            let mut mapping = Mapping::new(self.length)?;
            (0..PAGES).for_each(|index| mapping.touch(index * self.page));
        }
        Ok(())
    }

    fn cycle(&self) -> u64 {
        PAGES as u64
    }
}
