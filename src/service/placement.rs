//! Which CPUs the service and the generator get.

use anyhow::{Context, Result};

use crate::sys::affinity;

pub struct Placement {
    /// All that this process may use, which every instance has while it starts.
    all: Vec<usize>,
}

impl Placement {
    pub fn of_this_thread() -> Result<Self> {
        let all = affinity::allowed_cpus().filter(|cpus| !cpus.is_empty());
        Ok(Self { all: all.context("cannot find which CPUs this process may use")? })
    }

    pub fn generator(&self) -> usize {
        self.all[self.all.len() - 1]
    }

    pub fn service(&self) -> &[usize] {
        &self.all[..self.all.len().max(2) - 1]
    }

    /// For latency both share it. A request then never waits for another CPU to wake, which is mostly noise.
    pub fn shared(&self) -> usize {
        self.all[0]
    }

    pub fn has_one_cpu(&self) -> bool {
        self.all.len() == 1
    }

    /// Does `work` with this thread kept to `cpu`.
    pub fn on<T>(&self, cpu: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
        affinity::pin(&[cpu])?;
        let outcome = work();
        affinity::pin(&self.all)?;
        outcome
    }
}
