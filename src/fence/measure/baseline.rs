//! The fence that stands in the host's place, as the side against which the others are timed.

use std::os::unix::fs::MetadataExt;

use anyhow::{Context as _, Result};

use super::stack::{Prepared, Stack};
use crate::fence::backend::context::Context;
use crate::fence::backend::job::Files;
use crate::fence::backend::launch::{Launch, Launcher, Phases};
use crate::fence::backend::table::FenceId;
use crate::fence::wire::Refusal;

pub struct Baseline {
    pub name: String,
    pub parts: Vec<Prepared>,
    /// A run has one throwaway jail at a time, so both workers enter the one that the fence raises.
    shares_the_jail: bool,
}

impl Baseline {
    pub fn prepare(context: &Context, baseline: &Stack, fence: &Stack) -> Result<Self> {
        let both_are_jailed = baseline.holds(FenceId::Jail) && fence.holds(FenceId::Jail);
        let shares_the_jail = both_are_jailed && context.options.jail.running.is_none();
        let own = if shares_the_jail { baseline.without(FenceId::Jail) } else { baseline.clone() };
        let parts = own.prepare(context).with_context(|| format!("the baseline {}", baseline.name))?;
        Ok(Self { name: baseline.name.clone(), parts, shares_the_jail })
    }

    /// Raises it beside the fence that `fenced` starts, and returns its own launch.
    pub fn raise(&mut self, context: &Context, fenced: &mut Launch) -> Result<Launch> {
        let mut launch = Launch::plain(context);
        if self.shares_the_jail {
            launch.steps.extend(fenced.steps.iter().filter(|step| step.fence == FenceId::Jail.name()).cloned());
        }
        for part in &mut self.parts {
            part.raise(context, &mut launch).with_context(|| format!("the baseline {}", self.name))?;
        }
        follow(context, &mut launch, fenced);
        follow(context, fenced, &launch);
        check_storage(context, &launch, fenced)?;
        Ok(launch)
    }

    /// Lowers every part, the innermost first, and returns the first error.
    pub fn lower(&mut self, context: &Context) -> Result<()> {
        let mut outcome = Ok(());
        for part in self.parts.iter_mut().rev() {
            outcome = outcome.and(part.fence.lower(context, &mut Phases::new()));
        }
        outcome
    }
}

/// A side that has no place of its own works where the other does, as the host's worker would.
fn follow(context: &Context, follower: &mut Launch, leader: &Launch) {
    let has_no_place = follower.work_root == context.work_root() && follower.host_steps.is_empty();
    if has_no_place && follower.launcher == Launcher::Direct {
        follower.work_root.clone_from(&leader.work_root);
        follower.steps.splice(..0, leader.host_steps.iter().cloned());
    }
}

/// A runtime cannot follow another to its storage, and the gap between a disk and memory would pass for the fence's.
fn check_storage(context: &Context, baseline: &Launch, fenced: &Launch) -> Result<(), Refusal> {
    let device =
        |launch: &Launch| launch.work_root.ancestors().find_map(|dir| dir.metadata().ok()).map(|dir| dir.dev());
    let are_runtimes = baseline.launcher.is_runtime() && fenced.launcher.is_runtime();
    if are_runtimes && context.job.files == Files::Own && device(baseline) != device(fenced) {
        let reason = "the two runtimes would keep the probes' files on different storage";
        return Err(Refusal::unavailable(
            reason,
            "set TMPDIR to a directory on the file system that holds Docker's data",
        ));
    }
    Ok(())
}
