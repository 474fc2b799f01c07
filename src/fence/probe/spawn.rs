//! `spawn`: start the system's `true` and wait for it.

use std::io;
use std::path::Path;
use std::process::Command;

use super::timed::{Prepared, repeating};
use super::workspace::Workspace;

pub fn prepare(_: &mut Workspace) -> Prepared {
    // An error other than absence is the fence's refusal.
    let program = if Path::new("/usr/bin/true").try_exists()? { "/usr/bin/true" } else { "/bin/true" };
    if !Path::new(program).try_exists()? {
        return Err(io::Error::new(io::ErrorKind::Unsupported, "there is no /usr/bin/true or /bin/true to start"));
    }
    let mut command = Command::new(program);
    // The environment is copied on every start, and runtimes set different ones.
    command.env_clear();
    repeating(move || match command.status()? {
        status if status.success() => Ok(()),
        status => Err(io::Error::other(format!("{program} failed ({status})"))),
    })
}
