//! Plans installs from a repository, with a folder for each package manager.

pub(super) mod freebsd;
