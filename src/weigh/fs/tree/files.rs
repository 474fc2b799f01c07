//! What a reader of databases asks of a tree.

use std::borrow::Cow;
use std::io;

/// A root file system. Paths are absolute, and symlinks are followed without leaving the tree.
pub(crate) trait Files {
    /// A regular file's contents, or `None` if nothing is there or it is not a regular file.
    /// A file that is there but is too large, was not kept or cannot be read is an error.
    fn read(&self, path: &str) -> io::Result<Option<Cow<'_, [u8]>>>;

    /// The names in a directory, in any order. Empty if there is no such directory.
    fn list(&self, directory: &str) -> io::Result<Vec<String>>;

    /// Those of the names in a directory that are directories themselves, and not links to one.
    fn subdirectories(&self, directory: &str) -> io::Result<Vec<String>>;

    /// Whether the path leads to a file or a directory that is not empty.
    fn has_contents(&self, path: &str) -> io::Result<bool>;
}
