//! The one rule by which every kind of parcel counts its executables.

use crate::record::Executables;

/// Only what lies directly in one of these counts.
pub(crate) const DIRECTORIES: [&str; 6] =
    ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin"];

/// What a path in one of [`DIRECTORIES`] is. A hard link is a file, with the mode of its target.
#[derive(Clone, Copy)]
pub(crate) enum Candidate {
    File { mode: u32 },
    Symlink,
}

pub(crate) fn is_executable(mode: u32) -> bool {
    mode & 0o111 != 0
}

/// Counts the paths of [`DIRECTORIES`], each of which must be given once.
pub(crate) fn count(candidates: impl IntoIterator<Item = Candidate>) -> Executables {
    let mut found = Executables::default();
    for candidate in candidates {
        match candidate {
            Candidate::File { mode } => found.count += u64::from(is_executable(mode)),
            Candidate::Symlink => found.symlinks += 1,
        }
    }
    found
}
