//! An installed package and its files.

/// A package, as a database tells of it.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Installed {
    pub name: String,
    pub version: String,
    pub arch: Option<String>,
    /// `dpkg`, `apk`, `rpm`, `pacman`, `pkg`, `chisel` or `nix`.
    pub manager: &'static str,
    pub owned: Owned,
}

/// The files of a package.
#[derive(Debug, Default, PartialEq)]
pub(crate) enum Owned {
    /// The tree has no list of them.
    #[default]
    Unknown,
    /// Absolute paths. They may be directories, lead through symlinked directories, or be gone from the tree.
    Paths(Vec<Vec<u8>>),
    /// Everything beneath this directory.
    Directory(Vec<u8>),
}
