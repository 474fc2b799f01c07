//! What the protocols need of a pair of workers, so that a test can script one.

use std::time::Duration;

use crate::fence::client::{Fault, Side, WorkerPair};
use crate::fence::wire::{Block, Timing};

pub trait Workers {
    fn prepare(&mut self, side: Side, probe: &str) -> Result<(), Fault>;

    fn time(&mut self, side: Side, block: Block) -> Result<Timing, Fault>;

    /// What one reading of the clock cost on the slower side, as the workers started.
    fn clock_reading(&self) -> Duration;

    /// How long the fenced worker took to start.
    fn fenced_start_time(&self) -> Duration;
}

impl Workers for WorkerPair<'_> {
    fn prepare(&mut self, side: Side, probe: &str) -> Result<(), Fault> {
        WorkerPair::prepare(self, side, probe)
    }

    fn time(&mut self, side: Side, block: Block) -> Result<Timing, Fault> {
        WorkerPair::time(self, side, block)
    }

    fn clock_reading(&self) -> Duration {
        let [host, fenced] = Side::BOTH.map(|side| self.worker(side).ready.clock_reading);
        host.max(fenced)
    }

    fn fenced_start_time(&self) -> Duration {
        self.worker(Side::Fenced).start_time
    }
}
