//! Whether a file system has room for what is about to be written.

use std::io;
use std::path::Path;

use nix::sys::statvfs::statvfs;

/// Left free, so that the rest of the machine can still write.
const SPARE_BYTES: u64 = 16 << 20;
const SPARE_FILES: u64 = 256;
/// What a file's size is rounded up to. ZFS states a far larger block, which it uses only for large files.
const BLOCK: u64 = 4096;
pub(crate) const LARGER_TMPDIR: &str = "set TMPDIR to a larger place";

#[derive(Clone, Copy, Default)]
pub(crate) struct Demand {
    pub bytes: u64,
    pub files: u64,
}

impl Demand {
    pub(crate) fn add_file(&mut self, size: u64) {
        self.bytes = self.bytes.saturating_add(size.div_ceil(BLOCK).saturating_mul(BLOCK));
        self.files += 1;
    }

    pub(crate) fn add_directory(&mut self) {
        self.add_file(BLOCK);
    }

    /// Fails unless the file system of `directory`, which lies in TMPDIR, can take this.
    pub(crate) fn check(self, directory: &Path) -> io::Result<()> {
        self.check_or_advise(directory, LARGER_TMPDIR)
    }

    #[allow(clippy::useless_conversion, reason = "the counts are narrower on macOS")]
    pub(crate) fn check_or_advise(self, directory: &Path, remedy: &str) -> io::Result<()> {
        let state = statvfs(directory)?;
        let free_bytes = u64::from(state.blocks_available()).saturating_mul(state.fragment_size().into());
        let free_files = u64::from(state.files_available());
        let (bytes, files) = (self.bytes.saturating_add(SPARE_BYTES), self.files + SPARE_FILES);
        // A total of zero means that the file system sets no limit.
        let lack = if state.blocks() > 0 && bytes > free_bytes {
            format!("{} MiB are needed, and {} MiB are free", bytes.div_ceil(1 << 20), free_bytes >> 20)
        } else if state.files() > 0 && files > free_files {
            format!("{files} inodes are needed, and {free_files} are free")
        } else {
            return Ok(());
        };
        let message = format!("there is no room in {}: {lack}; {remedy}", directory.display());
        Err(io::Error::new(io::ErrorKind::StorageFull, message))
    }
}
