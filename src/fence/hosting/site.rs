//! Outside: what all the instances of one run share, from its scratch space to its removal.

use anyhow::Result;

use super::choice::Choice;
use super::os;
use super::venue::Venue;
use super::workload::{OriginKind, Workload};
use crate::Watch;
use crate::fence::backend::context::Context;
use crate::fence::backend::job::Job;
use crate::fence::backend::survivors;
use crate::fence::options::Options;
use crate::fence::resources::Resources;
use crate::sys::scratch::RunDir;

pub struct Site<'a> {
    options: &'a Options,
    watch: &'a dyn Watch,
    job: Job,
    resources: Resources,
}

impl<'a> Site<'a> {
    /// Call [`Self::close`] whatever happens next.
    pub fn open(options: &'a Options, origin: OriginKind, watch: &'a dyn Watch) -> Result<Self> {
        os::check_system(origin)?;
        let resources = Resources::acquire()?;
        Ok(Self { options, watch, job: Job::of_a_service(origin == OriginKind::Host), resources })
    }

    pub fn run_dir(&self) -> &RunDir {
        self.resources.run_dir()
    }

    /// Where a parcel is to be unpacked. It does not exist yet.
    pub fn root_dir(&self) -> Result<std::path::PathBuf> {
        let served = self.run_dir().served();
        std::fs::create_dir(&served)?;
        Ok(served.join("root"))
    }

    /// Where the slim image of that parcel is to be unpacked.
    pub fn slim_root_dir(&self) -> std::path::PathBuf {
        self.run_dir().served().join("slim-root")
    }

    /// Does what the workload needs once, whatever the fence.
    pub fn settle(&self, workload: &mut Workload) -> Result<()> {
        survivors::note_command(self.run_dir())?;
        os::settle(&self.context(), workload)
    }

    /// `keeper_cpu` is where the keepers run, out of the service's way.
    pub fn venue<'b>(
        &'b self,
        choice: &Choice,
        workload: &'b Workload,
        keeper_cpu: Option<usize>,
    ) -> Result<Venue<'b>> {
        Venue::prepare(self.context(), choice, workload, keeper_cpu)
    }

    fn context(&self) -> Context<'_> {
        self.resources.context(self.options, &self.job, self.watch, None)
    }

    /// Removes all that the run made.
    pub fn close(self) -> Result<()> {
        self.resources.release(self.watch)
    }
}
