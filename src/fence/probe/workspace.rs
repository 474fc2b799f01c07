//! The directory and file on which a worker's probes work.

use std::fs::File;
use std::io;

use crate::fence::wire::UserCommand;

/// The probes' file, named relative to the working directory so that both sides walk the same path.
pub const FILE_NAME: &std::ffi::CStr = c"data";

/// What the fences and the probes share inside a worker.
pub struct Workspace {
    pub(super) command: Option<UserCommand>,
    file: Option<File>,
}

impl Workspace {
    pub fn new(command: Option<UserCommand>) -> Self {
        Self { command, file: None }
    }

    /// Where the timed work has its files.
    #[cfg(target_os = "linux")]
    pub fn dir(&self) -> &std::path::Path {
        match &self.command {
            Some(command) => &command.cwd,
            None => ".".as_ref(),
        }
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
