//! One running pair of workers, on which each probe is timed in turn.

use std::time::Duration;

use super::samples::ProbeSamples;
use crate::fence::client::{Fault, Sides, WorkerPair};
use crate::fence::wire::{Quota, Refusal};

pub struct LivePair<'a> {
    pub workers: WorkerPair<'a>,
    pub probes: &'a mut [ProbeSamples],
    /// A CPU quota that binds one worker and not the other.
    pub throttle: Sides<Option<Quota>>,
    /// How long this pair's fence took to start.
    pub cold_start: Duration,
    /// The workers move to a common CPU before each run of the user's command.
    pub moves_between_cpus: bool,
    /// The fence killed its worker, so the pair is of no more use.
    pub was_killed: bool,
}

impl<'a> LivePair<'a> {
    /// Does `work` for one probe, unless that probe has been refused. A fault of the probe's own ends only that probe.
    pub fn with_probe<T>(
        &mut self,
        index: usize,
        work: impl FnOnce(&mut WorkerPair<'a>, &mut ProbeSamples) -> Result<T, Fault>,
    ) -> Result<Option<T>, Fault> {
        let samples = &mut self.probes[index];
        if samples.refusal.is_some() || self.was_killed {
            return Ok(None);
        }
        let outcome = work(&mut self.workers, samples);
        samples.command.add_runs(self.workers.take_runs());
        match outcome {
            Ok(value) => return Ok(Some(value)),
            Err(Fault::Refused(refusal)) => samples.refusal = Some(refusal),
            Err(fault @ Fault::Killed) => {
                self.was_killed = true;
                // Otherwise the forbidden call may have been the move, which says nothing about the command.
                if !self.moves_between_cpus {
                    samples.refusal = Some(Refusal::denied(fault.to_string()));
                }
            }
            Err(fault) => return Err(fault),
        }
        Ok(None)
    }
}
