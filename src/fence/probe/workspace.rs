//! The directory and file on which a worker's probes work.

use std::fs::File;
use std::io;

use crate::fence::wire::message::UserCommand;

/// The probes' file, named relative to the working directory so that both sides walk the same path.
pub const FILE_NAME: &std::ffi::CStr = c"data";

/// What the steps of a fence and the probes share inside a worker.
pub struct Workspace {
    pub command: Option<UserCommand>,
    file: Option<File>,
}

impl Workspace {
    pub fn new(command: Option<UserCommand>) -> Self {
        Self { command, file: None }
    }

    /// The probes' file, created on first use. A fence that forbids `open` asks for it before it closes.
    pub fn file(&mut self) -> io::Result<&File> {
        match &mut self.file {
            Some(file) => Ok(file),
            slot => Ok(slot.insert(File::create_new(&*FILE_NAME.to_string_lossy())?)),
        }
    }
}
