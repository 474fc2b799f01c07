//! What every fence implements.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::context::Context;
use super::launch::{Launch, Phases};
use crate::fence::probe::workspace::Workspace;
use crate::fence::wire::{Plan, Proof, Quota};
use crate::record::FenceShape;

/// The two parts of one sort of fence.
pub struct Backend {
    /// Outside: does whatever can be done once for the run. An `unavailable` refusal says that this machine cannot.
    pub prepare: fn(&Context) -> Result<Box<dyn Fence>>,
    /// Inside: follows the plan that [`Fence::raise`] gave, and proves that the fence is up.
    pub enter: fn(&Plan, &mut Workspace) -> Result<Proof>,
}

/// A prepared fence, raised afresh for each worker.
pub trait Fence {
    /// Does the host's part of raising the fence, and returns the workers' parts. It is timed as cold start.
    fn raise(&mut self, context: &Context, launch: &mut Launch) -> Result<Plans>;

    /// Records the fence's shape. Called while its first worker is alive and idle.
    fn describe(&self, context: &Context, shape: &mut FenceShape);

    /// Tells what the worker cannot see. Called while its first worker is alive.
    fn disclose(&self, _hidden: &mut Hidden) {}

    /// Undoes `raise`, even a failed one, once the workers have gone, and may time that as a phase.
    /// What outlives this is removed by the system's `sweep`.
    fn lower(&mut self, _context: &Context, _phases: &mut Phases) -> Result<()> {
        Ok(())
    }

    /// Text in the command lines of processes that serve the worker but do not descend from its launcher.
    fn process_mark(&self) -> Option<String> {
        None
    }
}

/// What each worker passes to the fence's [`Backend::enter`], if anything.
#[derive(Default)]
pub struct Plans {
    pub fenced: Option<Plan>,
    pub host: Option<Plan>,
}

impl Plans {
    pub fn fenced(plan: &impl Serialize) -> Result<Self> {
        Ok(Self { fenced: Some(Plan::of(plan)?), host: None })
    }
}

/// What a fence knows of itself, and a worker inside it cannot find out.
#[derive(Default)]
#[allow(dead_code, reason = "each system reads its own fields")]
pub struct Hidden {
    /// The file from which a runtime builds its seccomp filter.
    pub seccomp_profile: Option<PathBuf>,
    /// The quota that a runtime was told to apply.
    pub quota_asked_for: Option<Quota>,
    /// The quota on the container, as it is seen from outside.
    pub quota: Option<Quota>,
    /// The files are reached through nullfs. Capability mode hides the type of a file system.
    pub on_nullfs: bool,
}

/// A fence that the worker puts up around itself, with the same plan every time.
pub struct SelfImposed {
    plan: Plan,
    settings: Vec<(&'static str, &'static str)>,
}

impl SelfImposed {
    pub fn of(plan: &impl Serialize, settings: &[(&'static str, &'static str)]) -> Result<Box<dyn Fence>> {
        Ok(Box::new(Self { plan: Plan::of(plan)?, settings: settings.to_vec() }))
    }
}

impl Fence for SelfImposed {
    fn raise(&mut self, _: &Context, _: &mut Launch) -> Result<Plans> {
        Ok(Plans { fenced: Some(self.plan.clone()), host: None })
    }

    fn describe(&self, _: &Context, shape: &mut FenceShape) {
        for (name, value) in &self.settings {
            shape.set(name, *value);
        }
    }
}
