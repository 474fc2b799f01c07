//! The directory and file on which a worker's probes work.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::fence::wire::UserCommand;

/// The probes' file, named relative to the working directory so that both sides walk the same path.
pub const FILE_NAME: &std::ffi::CStr = c"data";

/// What the fences and the probes share inside a worker.
pub struct Workspace {
    pub(super) command: Option<UserCommand>,
    /// The working directory of the user's command or service.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only an overlay asks for it"))]
    users_dir: Option<PathBuf>,
    file: Option<File>,
}

impl Workspace {
    pub fn new(command: Option<UserCommand>) -> Self {
        let users_dir = command.as_ref().map(|command| command.cwd.clone());
        Self { command, users_dir, file: None }
    }

    pub fn of_a_service(cwd: &Path) -> Self {
        Self { users_dir: Some(cwd.to_owned()), ..Self::new(None) }
    }

    /// Where the timed work has its files.
    #[cfg(target_os = "linux")]
    pub fn dir(&self) -> &Path {
        self.users_dir.as_deref().unwrap_or(".".as_ref())
    }

    /// The probes' file, created on first use. A fence that forbids `open` asks for it before it closes.
    pub fn file(&mut self) -> io::Result<&File> {
        let file = match self.file.take() {
            Some(file) => file,
            None => File::create_new(&*FILE_NAME.to_string_lossy())?,
        };
        Ok(self.file.insert(file))
    }
}
