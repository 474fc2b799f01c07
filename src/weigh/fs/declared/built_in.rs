//! Finds the list of modules in an ELF program as its bytes go by.

use std::io;
use std::sync::LazyLock;

use flate2::Decompress;
use memchr::memmem::Finder;

use super::declaration::{Declared, Named};
use super::{go, rust};
use crate::record::{Bytes, Ecosystem};
use crate::weigh::fs::elf::Extent;
use crate::weigh::io::limits;

/// How far past the start of a list the window must reach.
const REACH: usize = limits::BUILT_IN.max as usize;
/// Bytes that look like the start of a zlib stream are tried no more often than this, on average.
const BYTES_PER_PROBE: u64 = 64;

static GO_MAGIC: LazyLock<Finder> = LazyLock::new(|| Finder::new(go::MAGIC));

/// Go's list is in a writable segment and Rust's follows all segments, so the code goes by unsearched.
pub(crate) struct Lookout {
    extent: Extent,
    size: u64,
    /// The offset of the next byte to come.
    position: u64,
    /// The bytes before `position` that are still to be searched.
    window: Vec<u8>,
    inflater: Option<Decompress>,
    probes: u64,
    found: Option<Declared>,
}

impl Lookout {
    /// As much of a file as [`Self::for_program`] wants.
    pub(crate) const HEAD_BYTES: u64 = 4096;

    /// `None` unless `head` is the start of a program. It has yet to be given to [`Self::see`].
    pub(crate) fn for_program(head: &[u8], size: u64) -> Option<Self> {
        let extent = Extent::of(head)?;
        Some(Self { extent, size, position: 0, window: Vec::new(), inflater: None, probes: 0, found: None })
    }

    /// Passes over what cannot hold a list, for a file that can seek. Returns the offset to go on from.
    pub(crate) fn skip_code(&mut self) -> u64 {
        self.position = self.extent.data_from.min(self.size);
        self.position
    }

    pub(crate) fn see(&mut self, bytes: &[u8]) {
        let code_bytes = self.extent.data_from.saturating_sub(self.position).min(bytes.len() as u64);
        self.position += bytes.len() as u64;
        if self.found.is_some() {
            return;
        }
        self.window.extend_from_slice(&bytes[code_bytes as usize..]);
        if self.window.len() >= 2 * REACH {
            let searched = self.window.len() - REACH;
            self.search(searched);
            self.window.drain(..searched);
        }
    }

    pub(crate) fn finish(mut self) -> Option<Declared> {
        if self.found.is_none() {
            self.search(self.window.len());
        }
        self.found
    }

    /// Looks for a list that begins in the first `length` bytes of the window.
    fn search(&mut self, length: usize) {
        let start = self.position - self.window.len() as u64;
        let list = match self.go_modules(start, length) {
            Some(modules) => Some((Ecosystem::Go, modules)),
            None => self.rust_crates(start, length).map(|crates| (Ecosystem::Rust, crates)),
        };
        self.found = list.map(|(ecosystem, list)| match list {
            Ok(list) => self.contents(ecosystem, list),
            Err(error) => Declared::unread(&error),
        });
    }

    fn go_modules(&self, start: u64, length: usize) -> Option<io::Result<Vec<Named>>> {
        let searched = &self.window[..self.window.len().min(length + go::MAGIC.len() - 1)];
        let mut aligned = GO_MAGIC.find_iter(searched).filter(|&at| (start + at as u64).is_multiple_of(go::ALIGNMENT));
        aligned.find_map(|at| go::modules(within_reach(&self.window, at)))
    }

    fn rust_crates(&mut self, start: u64, length: usize) -> Option<io::Result<Vec<Named>>> {
        let first = self.extent.loaded_until.saturating_sub(start).min(length as u64) as usize;
        for at in memchr::memchr_iter(rust::ZLIB_FIRST, &self.window[first..length]).map(|at| first + at) {
            let may_begin = self.window.get(at + 1).is_some_and(|second| rust::ZLIB_SECOND.contains(second));
            if !may_begin || self.probes > (start + at as u64) / BYTES_PER_PROBE {
                continue;
            }
            self.probes += 1;
            let data = within_reach(&self.window, at);
            if rust::begins(data, self.inflater.get_or_insert_with(|| Decompress::new(true))) {
                return Some(rust::crates(data));
            }
        }
        None
    }

    /// The linker does not say what each module takes, so the first has the whole file.
    fn contents(&self, ecosystem: Ecosystem, list: Vec<Named>) -> Declared {
        let shares = std::iter::once(Some(Bytes(self.size))).chain(std::iter::repeat(None));
        Declared::Contents { ecosystem, parts: list.into_iter().zip(shares).collect(), unread: None }
    }
}

fn within_reach(window: &[u8], at: usize) -> &[u8] {
    &window[at..window.len().min(at + REACH)]
}
