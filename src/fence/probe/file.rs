//! `io` and `open`: work on one small file in the page cache.

use std::io::{Read, Seek, Write};

use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;

use super::timed::{Prepared, repeating};
use super::workspace::{FILE_NAME, Workspace};

/// Aligned, so that where the allocator happens to put it does not change the speed of a copy.
#[repr(align(4096))]
struct Page([u8; 4096]);

/// Writes 4 KiB at the start of the file and reads it back: two seeks, a write and a read.
pub fn prepare_io(workspace: &mut Workspace) -> Prepared {
    let mut file = workspace.file()?.try_clone()?;
    let mut page = Box::new(Page([0; 4096]));
    // A file system may store zeroes as a hole.
    fastrand::Rng::with_seed(1).fill(&mut page.0);
    repeating(move || {
        file.rewind()?;
        file.write_all(&page.0)?;
        file.rewind()?;
        file.read_exact(&mut page.0)
    })
}

/// Opens the file for reading and closes it.
pub fn prepare_open(workspace: &mut Workspace) -> Prepared {
    workspace.file()?;
    repeating(|| Ok(open(FILE_NAME, OFlag::O_RDONLY | OFlag::O_NOFOLLOW, Mode::empty()).map(drop)?))
}
