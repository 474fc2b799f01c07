//! Reads layers and directories into a file tree.

pub(super) mod declared;
pub(super) mod directory;
pub(super) mod elf;
pub(super) mod excerpts;
pub(super) mod fingerprint;
pub(super) mod layer;
pub(super) mod program;
pub(super) mod summaries;
pub(super) mod tree;
