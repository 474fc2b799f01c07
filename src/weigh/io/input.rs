//! A file that the user named, which may be a pipe or standard input.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// `-` is standard input. `example` shows how to pipe something in.
pub(crate) fn open(path: &Path, example: &str) -> Result<File> {
    let file = match path == Path::new("-") {
        true => io::stdin().as_fd().try_clone_to_owned().map(File::from),
        false => open_without_waiting(path),
    };
    let file = file.with_context(|| format!("cannot open {}", path.display()))?;
    ensure!(!file.is_terminal(), "it is a terminal; {example}");
    Ok(file)
}

/// A FIFO with no writer can then be interrupted.
pub(crate) fn open_without_waiting(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)
}
