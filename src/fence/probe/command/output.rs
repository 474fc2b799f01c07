//! The command's output, which is read and thrown away. Given /dev/null, programs such as grep skip their work.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::AsFd;
use std::sync::{Mutex, PoisonError};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags};

use super::os;
use crate::fence::wire::quote;

const KEPT_BYTES: usize = 400;
/// All that a pipe of the usual size holds.
const PIPE_BYTES: usize = 64 * 1024;

pub struct Output {
    stdout: PipeReader,
    stderr: PipeReader,
    kept: Mutex<Kept>,
}

struct Kept {
    buffer: Vec<u8>,
    /// The end of what was written to standard error.
    last_errors: Vec<u8>,
}

impl Output {
    /// Also returns the command's standard output and standard error.
    pub fn open() -> io::Result<(Self, [PipeWriter; 2])> {
        let (stdout, stdout_writer) = io::pipe()?;
        let (stderr, stderr_writer) = io::pipe()?;
        for reader in [&stdout, &stderr] {
            fcntl(reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        }
        os::widen(&stdout);
        let kept = Mutex::new(Kept { buffer: vec![0; PIPE_BYTES], last_errors: Vec::new() });
        Ok((Self { stdout, stderr, kept }, [stdout_writer, stderr_writer]))
    }

    pub fn to_poll(&self) -> [PollFd<'_>; 2] {
        [&self.stdout, &self.stderr].map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLIN))
    }

    /// Reads from the chosen pipes. Returns false once the probe has been dropped, which closes them.
    pub fn read(&self, stdout: bool, stderr: bool) -> bool {
        let Kept { buffer, last_errors } = &mut *self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        if stdout && matches!((&self.stdout).read(buffer), Ok(0)) {
            return false;
        }
        if stderr && let Ok(read) = (&self.stderr).read(buffer) {
            last_errors.extend(&buffer[..read]);
            let excess = last_errors.len().saturating_sub(KEPT_BYTES);
            last_errors.drain(..excess);
            return read > 0;
        }
        true
    }

    /// The end of what was written to standard error since this was last asked.
    pub fn take_last_words(&self) -> String {
        self.read(false, true);
        let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        quote(&std::mem::take(&mut kept.last_errors))
    }
}
