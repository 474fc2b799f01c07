//! Outside: what a run owns, and its [`Context`] lends out.

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};

use super::backend::context::Context;
use super::backend::job::Job;
use super::backend::leftovers;
use super::options::Options;
use super::worker;
use crate::Watch;
use crate::sys::input::InputFiles;
use crate::sys::scratch::RunDir;

pub struct Resources {
    program: PathBuf,
    run_dir: RunDir,
    inputs: InputFiles,
}

impl Resources {
    pub fn acquire() -> Result<Self> {
        ensure!(worker::program_can_serve(), "main must call isoprof::fence::serve_if_worker before it measures");
        let program = std::env::current_exe().context("cannot find this program's own file")?;
        Ok(Self { program, run_dir: RunDir::create()?, inputs: InputFiles::default() })
    }

    pub fn run_dir(&self) -> &RunDir {
        &self.run_dir
    }

    pub fn context<'a>(
        &'a self,
        options: &'a Options,
        job: &'a Job,
        watch: &'a dyn Watch,
        cpu: Option<usize>,
    ) -> Context<'a> {
        let Self { program, run_dir, inputs } = self;
        Context { options, job, watch, run_dir, inputs, program, cpu, deadline: None, cpus_to_explain: None }
    }

    /// Removes all that the run made.
    pub fn release(self, watch: &dyn Watch) -> Result<()> {
        leftovers::remove(self.run_dir, watch).map(drop)
    }
}
