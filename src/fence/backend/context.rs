//! What all the fences of one run share. None of it reaches a worker.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::job::Job;
use crate::Watch;
use crate::fence::options::Options;
use crate::sys::input::InputFiles;
use crate::sys::scratch::RunDir;
use crate::sys::wait::Wait;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub options: &'a Options,
    pub job: &'a Job,
    pub watch: &'a dyn Watch,
    pub run_dir: &'a RunDir,
    pub inputs: &'a InputFiles,
    /// This program's own file, which is also the worker.
    pub program: &'a Path,
    /// The CPU on which both sides run.
    pub cpu: Option<usize>,
    /// When the time runs out, for a run that has a bound.
    pub deadline: Option<Instant>,
    /// The CPUs that were seen inside the fence that `--explain` is taking apart.
    pub cpus_to_explain: Option<&'a [usize]>,
}

impl Context<'_> {
    /// The directory in which each worker gets a fresh one of its own, unless its fence chooses another.
    pub fn work_root(&self) -> PathBuf {
        self.run_dir.path().join("work")
    }

    /// How long a fence may wait while it is prepared. The other fences keep half of the time that is left.
    pub fn longest_wait(&self) -> Duration {
        match self.deadline {
            Some(deadline) => deadline.saturating_duration_since(Instant::now()) / 2,
            None => Duration::MAX,
        }
    }

    /// The contents of a file that the user named, which may be a pipe.
    pub fn read_input(&self, path: &Path) -> anyhow::Result<Vec<u8>> {
        self.inputs.read(path, Wait::new(self.watch, self.longest_wait()))
    }
}
