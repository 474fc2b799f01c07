//! One worker on the host or in the baseline, and one in the fence.

use std::time::Duration;

use super::fault::Fault;
use super::handle::WorkerHandle;
use super::side::{Side, Sides};
use super::timeouts::Timeouts;
use crate::fence::backend::context::Context;
use crate::fence::backend::job::Job;
use crate::fence::backend::launch::Launch;
use crate::fence::backend::place::Place;
use crate::fence::probe;
use crate::fence::wire::{Block, Observation, Refusal, Reply, Request, Timing, Usage};
use crate::record::Status;

pub struct WorkerPair<'a> {
    workers: Sides<WorkerHandle<'a>>,
    places: Sides<Place>,
    timeouts: Timeouts,
    job: &'a Job,
    /// The prepared probe is the user's command.
    times_command: bool,
    /// The runs of that command that have not been taken yet.
    runs: Vec<(Side, Usage)>,
}

impl<'a> WorkerPair<'a> {
    /// `start_cpu` is where both sides start the user's command.
    pub fn start(
        context: &Context<'a>,
        launches: Sides<&Launch>,
        places: Sides<Place>,
        start_cpu: Option<usize>,
        timeouts: Timeouts,
    ) -> Result<Self, Fault> {
        let first = Side::random(&mut fastrand::Rng::new());
        let workers = Sides::make(first, |side| {
            let launch = launches.get(side);
            let started = WorkerHandle::start(context, launch, start_cpu, timeouts);
            match places.get(side) {
                place @ Place::Baseline(_) => started.map_err(|fault| blame_the_baseline(fault, launch, place)),
                Place::Host | Place::Fence(_) => started,
            }
        })?;
        Ok(Self { workers, places, timeouts, job: context.job, times_command: false, runs: Vec::new() })
    }

    pub fn place(&self, side: Side) -> &Place {
        self.places.get(side)
    }

    /// Each run of the user's command since this was last asked. A block of several gives its last.
    pub fn take_runs(&mut self) -> Vec<(Side, Usage)> {
        std::mem::take(&mut self.runs)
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
        self.times_command = probe == probe::COMMAND;
        match self.call(side, &Request::Prepare(probe.to_owned()), self.timeouts.for_reply())? {
            Reply::Prepared => Ok(()),
            _ => Err(Fault::out_of_turn()),
        }
    }

    pub fn time(&mut self, side: Side, block: Block) -> Result<Timing, Fault> {
        let timing = match self.call(side, &Request::Time(block), self.timeouts.for_work()) {
            Ok(Reply::Timed(timing)) if timing.operations >= block.operations => timing,
            Ok(_) => return Err(Fault::out_of_turn()),
            Err(Fault::Refused(refusal)) if self.times_command => return Err(self.with_history(refusal, side).into()),
            Err(fault) => return Err(fault),
        };
        if let Some(usage) = timing.usage {
            self.runs.push((side, usage));
            *self.job.successes.borrow_mut().entry(self.place(side).clone()).or_default() += timing.operations;
        }
        Ok(timing)
    }

    /// A command that has worked in the same place before is not failing because of that place.
    fn with_history(&self, refusal: Refusal, side: Side) -> Refusal {
        let Some(&successes) = self.job.successes.borrow().get(self.place(side)) else { return refusal };
        let runs = if successes == 1 { "run" } else { "runs" };
        let reason = format!("{}; {successes} earlier {runs} succeeded there", refusal.reason);
        Refusal { reason, ..refusal }.with_remedy("if a run changes what the next one finds, undo that with --prepare")
    }

    fn call(&mut self, side: Side, request: &Request, timeout: Duration) -> Result<Reply, Fault> {
        match self.workers.get_mut(side).connection.call(request, timeout) {
            Err(Fault::Refused(refusal)) => Err(name_the_place(refusal, side, self.place(side)).into()),
            outcome => outcome,
        }
    }
}

/// Otherwise its failure to start would be taken for the fence's.
fn blame_the_baseline(fault: Fault, launch: &Launch, place: &Place) -> Fault {
    let refusal = match fault {
        Fault::Stopped | Fault::Silent(_) => return fault,
        Fault::Refused(refusal) => refusal,
        _ => fault.at_first_start(launch),
    };
    name_the_place(refusal, Side::Host, place).into()
}

fn name_the_place(mut refusal: Refusal, side: Side, place: &Place) -> Refusal {
    refusal.reason = format!("{place}: {}", refusal.reason);
    // What the host or the baseline forbids says nothing about the fence.
    if side == Side::Host && refusal.status == Status::Denied {
        refusal.status = Status::Failed;
    }
    refusal
}
