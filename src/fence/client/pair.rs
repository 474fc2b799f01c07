//! One worker on the host and one in the fence.

use std::time::Duration;

use super::fault::Fault;
use super::handle::WorkerHandle;
use super::side::{Side, Sides};
use super::timeouts::Timeouts;
use crate::fence::backend::context::Context;
use crate::fence::backend::launch::Launch;
use crate::fence::wire::{Block, Observation, Refusal, Reply, Request, Timing};
use crate::record::Status;

pub struct WorkerPair<'a> {
    workers: Sides<WorkerHandle<'a>>,
    timeouts: Timeouts,
}

impl<'a> WorkerPair<'a> {
    /// `start_cpu` is where both sides start the user's command.
    pub fn start(
        context: &Context<'a>,
        fenced: &Launch,
        start_cpu: Option<usize>,
        timeouts: Timeouts,
    ) -> Result<Self, Fault> {
        let launches = Sides { host: &fenced.for_the_host(context), fenced };
        let first = Side::random(&mut fastrand::Rng::new());
        let workers = Sides::make(first, |side| WorkerHandle::start(context, launches.get(side), start_cpu, timeouts))?;
        Ok(Self { workers, timeouts })
    }

    pub fn worker(&self, side: Side) -> &WorkerHandle<'a> {
        self.workers.get(side)
    }

    pub fn observe(&mut self, side: Side) -> Result<Observation, Fault> {
        match self.call(side, &Request::Observe, self.timeouts.for_reply())? {
            Reply::Observed(observation) => Ok(observation),
            _ => Err(Fault::out_of_turn()),
        }
    }

    pub fn prepare(&mut self, side: Side, probe: &str) -> Result<(), Fault> {
        match self.call(side, &Request::Prepare(probe.to_owned()), self.timeouts.for_reply())? {
            Reply::Prepared => Ok(()),
            _ => Err(Fault::out_of_turn()),
        }
    }

    pub fn time(&mut self, side: Side, block: Block) -> Result<Timing, Fault> {
        match self.call(side, &Request::Time(block), self.timeouts.for_work())? {
            Reply::Timed(timing) if timing.operations >= block.operations => Ok(timing),
            _ => Err(Fault::out_of_turn()),
        }
    }

    fn call(&mut self, side: Side, request: &Request, timeout: Duration) -> Result<Reply, Fault> {
        match self.workers.get_mut(side).connection.call(request, timeout) {
            Err(Fault::Refused(refusal)) => Err(name_the_side(refusal, side).into()),
            outcome => outcome,
        }
    }
}

fn name_the_side(mut refusal: Refusal, side: Side) -> Refusal {
    let place = match side {
        Side::Host => "on the host",
        Side::Fenced => "inside the fence",
    };
    refusal.reason = format!("{place}: {}", refusal.reason);
    // What the host itself forbids says nothing about the fence.
    if side == Side::Host && refusal.status == Status::Denied {
        refusal.status = Status::Failed;
    }
    refusal
}
