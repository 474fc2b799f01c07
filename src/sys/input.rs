//! Small files that the user names, such as a profile. Any of them may be a pipe, which can be read only once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};

use super::wait::Wait;

/// Docker's own seccomp profile is about 13 KiB.
const LARGEST_MIB: u64 = 4;

/// Remembers each file's contents, or why it could not be read, for the rest of a run.
#[derive(Default)]
pub struct InputFiles {
    seen: RefCell<HashMap<PathBuf, Result<Vec<u8>, String>>>,
}

impl InputFiles {
    pub fn read(&self, path: &Path, wait: Wait) -> Result<Vec<u8>> {
        if let Some(earlier) = self.seen.borrow().get(path) {
            return earlier.clone().map_err(|reason| anyhow!(reason));
        }
        let owned_path = path.to_owned();
        let outcome = wait.for_work(move || read_whole(&owned_path)).flatten();
        let remembered = match &outcome {
            Ok(bytes) => Ok(bytes.clone()),
            Err(error) => Err(format!("{error:#}")),
        };
        self.seen.borrow_mut().insert(path.to_owned(), remembered);
        outcome
    }
}

fn read_whole(path: &Path) -> Result<Vec<u8>> {
    let largest = LARGEST_MIB << 20;
    let mut bytes = Vec::new();
    File::open(path)?.take(largest + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= largest, "it is over the limit of {LARGEST_MIB} MiB");
    Ok(bytes)
}
