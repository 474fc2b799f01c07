//! Reads the files that hold a user's settings, any of which may be a pipe, as in `--ca-file <(vault read …)`.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::interruptible::Interruptible;
use super::limits;
use crate::Watch;

pub(crate) struct SettingsFiles<'a> {
    timeout: Duration,
    watch: &'a dyn Watch,
    /// A pipe can be read only once.
    texts: Mutex<HashMap<PathBuf, Arc<str>>>,
}

impl<'a> SettingsFiles<'a> {
    pub(crate) fn new(timeout: Duration, watch: &'a dyn Watch) -> Self {
        Self { timeout, watch, texts: Mutex::default() }
    }

    pub(crate) fn text(&self, path: &Path) -> io::Result<Arc<str>> {
        let mut texts = self.texts.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(text) = texts.get(path) {
            return Ok(Arc::clone(text));
        }
        // Without the flag, opening a FIFO waits for its writer, and no signal ends that wait.
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        let bytes = self.read_to_end(file)?;
        let text: Arc<str> = encoding_rs::UTF_8.decode(&bytes).0.into();
        texts.insert(path.to_owned(), Arc::clone(&text));
        Ok(text)
    }

    /// `None` if there is no such file, or it is in a directory that this user may not enter.
    pub(crate) fn optional_text(&self, path: &Path) -> io::Result<Option<Arc<str>>> {
        if path.exists() { self.text(path).map(Some) } else { Ok(None) }
    }

    /// Gives up when the timeout has passed or the run is asked to stop.
    pub(crate) fn read_to_end(&self, input: impl Read + AsFd) -> io::Result<Vec<u8>> {
        let began = Instant::now();
        let timed_out = || began.elapsed() > self.timeout;
        let give_up = || timed_out() || self.watch.stop_requested();
        match limits::DOCUMENT.read_all(Interruptible { input, give_up }) {
            Err(_) if timed_out() => {
                Err(io::Error::other(format!("it timed out after {:?}; --timeout allows longer", self.timeout)))
            }
            outcome => outcome,
        }
    }
}

/// The paths in a directory, in order of name. One that cannot be listed has none.
pub(crate) fn listing(directory: &Path) -> Vec<PathBuf> {
    let Ok(entries) = directory.read_dir() else { return Vec::new() };
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The path that an environment variable holds, unless it is empty.
pub(crate) fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}
