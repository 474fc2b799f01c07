//! The file that every run of the user's command reads as its standard input.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use super::context::Context;

/// A container has its own of these.
const NOT_SHARED: [&str; 4] = ["/dev", "/proc", "/run", "/sys"];
const COPY: &str = "input";

/// Where the workers find the input, if there is one.
pub fn path(context: &Context) -> Result<Option<PathBuf>> {
    let Some(given) = &context.options.input else { return Ok(None) };
    let copy = context.work_root().join(COPY);
    if copy.exists() {
        return Ok(Some(copy));
    }
    // It need not exist, since the preparation may make it.
    let absolute = std::path::absolute(given)?;
    // /dev/stdin and its like lead elsewhere in a worker.
    let real = given.canonicalize().ok().filter(|_| is_private(&absolute));
    Ok(Some(real.unwrap_or(absolute)))
}

/// Makes a copy of an input that can be read only once, such as a pipe, or that a container would not see.
pub fn copy_if_needed(context: &Context) -> Result<()> {
    let Some(given) = &context.options.input else { return Ok(()) };
    let is_shared = given.is_file() && given.canonicalize().is_ok_and(|real| !is_private(&real));
    let may_be_remade = context.options.prepare.is_some() && (given.is_file() || !given.exists());
    if is_shared || may_be_remade {
        return Ok(());
    }
    DirBuilder::new().recursive(true).mode(0o700).create(context.work_root())?;
    let copy = context.work_root().join(COPY);
    if given.is_file() {
        fs::copy(given, copy).with_context(|| format!("cannot copy the input {}", given.display()))?;
    } else {
        let advice = || format!("save the input to a file first, since {} cannot be kept", given.display());
        fs::write(copy, context.read_input(given).with_context(advice)?)?;
    }
    Ok(())
}

fn is_private(path: &Path) -> bool {
    NOT_SHARED.iter().any(|dir| path.starts_with(dir))
}
