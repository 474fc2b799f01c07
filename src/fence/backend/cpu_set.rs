//! A set of CPUs other than the host's, as `--cpuset-cpus`, `taskset` or `cpuset` gives. Only `--explain` raises
//! it alone.

use anyhow::{Context as _, Result};

use super::context::Context;
use super::fence::{Backend, Fence, Plans};
use super::launch::Launch;
use crate::fence::wire::{Proof, cpu_ranges};
use crate::record::FenceShape;

/// It has no part inside, because every worker keeps to the CPUs of its launch and reports them.
pub const BACKEND: Backend = Backend { prepare, enter: |_, _| Ok(Proof::new()) };

struct CpuSet(Vec<usize>);

fn prepare(context: &Context) -> Result<Box<dyn Fence>> {
    let cpus = context.cpus_to_explain.context("no set of CPUs was seen")?;
    Ok(Box::new(CpuSet(cpus.to_vec())))
}

impl Fence for CpuSet {
    fn raise(&mut self, _: &Context, launch: &mut Launch) -> Result<Plans> {
        launch.cpus = Some(self.0.clone());
        Ok(Plans::default())
    }

    fn describe(&self, _: &Context, shape: &mut FenceShape) {
        shape.set("cpus", cpu_ranges(&self.0));
    }
}
