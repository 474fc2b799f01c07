//! One fence over a whole run, and what became of it.

use super::inspect::Inspection;
use super::live_pair::LivePair;
use super::raiser::Raiser;
use super::samples::ProbeSamples;
use super::stack::Stack;
use crate::fence::backend::context::Context;
use crate::fence::backend::launch::Launch;
use crate::fence::client::{Fault, Sides, Timeouts};
use crate::fence::probe;
use crate::fence::wire::Refusal;
use crate::record::{Comparison, FenceRun, FenceShape, Field, Gap, Protocol, Status};
use crate::sys::affinity;

const FOR_A_SERVER: &str = "a command that never ends, such as a server, is measured by isoprof serve";
/// One to warm the caches, and enough for an interval.
const ENOUGH_STARTS: usize = 11;

pub struct Trial {
    pub stack: Stack,
    pub probes: Vec<ProbeSamples>,
    /// `None` until the stack has been prepared.
    raiser: Option<Raiser>,
    state: State,
    /// The fence killed a worker that moved between CPUs, so later workers stay where they are.
    forbids_moving: bool,
}

enum State {
    Open,
    /// The time ran out in the middle of a pair. The samples so far are good.
    OutOfTime,
    Refused(Refusal),
}

impl Trial {
    pub fn new(stack: &Stack, probes: &[&'static str]) -> Self {
        Self {
            stack: stack.clone(),
            probes: probes.iter().map(|probe| ProbeSamples::new(probe)).collect(),
            raiser: None,
            state: State::Open,
            forbids_moving: false,
        }
    }

    /// With every probe refused, it still wants its cold starts.
    pub fn wants_pairs(&self) -> bool {
        let has_probes_left = self.probes.iter().any(|samples| samples.refusal.is_none());
        matches!(self.state, State::Open) && (has_probes_left || self.starts() < ENOUGH_STARTS)
    }

    /// The samples that every probe has, of those that have not been refused.
    pub fn pairs(&self) -> usize {
        let left = self.probes.iter().filter(|samples| samples.refusal.is_none());
        let fewest = left.map(|samples| samples.pairs.len()).min();
        fewest.unwrap_or(self.starts())
    }

    pub fn starts(&self) -> usize {
        self.raiser.as_ref().map_or(0, |raiser| raiser.cold_starts.count())
    }

    /// What the first pair showed.
    pub fn inspection(&self) -> Option<&Inspection> {
        self.raiser.as_ref()?.inspection.as_ref()
    }

    /// Does the work that is needed only once, if that has not been tried.
    pub fn prepare(&mut self, context: &Context) {
        if self.raiser.is_some() || self.is_over(context) {
            return;
        }
        match Raiser::prepare(context, &self.stack) {
            Ok(raiser) => self.raiser = Some(raiser),
            Err(error) => self.record_error(error),
        }
    }

    pub fn raise_once(mut self, context: &Context) -> Result<(), Refusal> {
        let raised = self.with_pair(context, Timeouts::UNSCHEDULED, |_| Ok(()));
        raised.ok_or_else(|| self.shortfall(context))
    }

    /// Raises the fence, starts a pair, does `work` and takes it all down. `None` means that something went wrong,
    /// which the trial then knows.
    pub fn with_pair<T>(
        &mut self,
        context: &Context,
        timeouts: Timeouts,
        work: impl FnOnce(&mut LivePair) -> Result<T, Fault>,
    ) -> Option<T> {
        self.prepare(context);
        if self.is_over(context) {
            return None;
        }
        let raiser = self.raiser.as_mut()?;
        let is_unpinned = context.cpu.is_none() && context.options.protocol == Protocol::Paired;
        let start_cpu = if is_unpinned && !self.forbids_moving { affinity::current_cpu() } else { None };
        let mut launch = Launch::plain(context);
        let outcome = raiser.start_pair(context, &mut launch, start_cpu, timeouts).and_then(|workers| {
            let mut pair = LivePair {
                workers,
                probes: &mut self.probes,
                throttle: Sides {
                    host: raiser.inspection.as_ref().and_then(|inspection| inspection.baselines_throttle),
                    fenced: raiser.inspection.as_ref().and_then(|inspection| inspection.throttle),
                },
                cold_start: raiser.cold_starts.latest(),
                moves_between_cpus: start_cpu.is_some(),
                was_killed: false,
            };
            let outcome = work(&mut pair);
            self.forbids_moving |= pair.was_killed && pair.moves_between_cpus;
            outcome
        });
        if let Err(error) = raiser.lower(context) {
            self.record_error(error);
        }
        match outcome {
            Ok(value) => Some(value),
            Err(fault) => {
                self.record_fault(fault, &launch, timeouts);
                None
            }
        }
    }

    fn is_over(&self, context: &Context) -> bool {
        self.refusal().is_some() || context.watch.stop_requested()
    }

    fn refusal(&self) -> Option<&Refusal> {
        match &self.state {
            State::Refused(refusal) => Some(refusal),
            State::Open | State::OutOfTime => None,
        }
    }

    /// An interruption is no fault of the fence's.
    fn record_error(&mut self, error: anyhow::Error) {
        if let Fault::Refused(refusal) = error.into() {
            self.refuse(refusal);
        }
    }

    fn record_fault(&mut self, fault: Fault, launch: &Launch, timeouts: Timeouts) {
        match fault {
            Fault::Stopped => {}
            // What has been raised before is not something that the machine lacks.
            Fault::Refused(refusal) if refusal.status == Status::Unavailable && self.starts() > 0 => {
                self.refuse(Refusal::failed(refusal.reason));
            }
            Fault::Refused(refusal) => self.refuse(refusal),
            Fault::Silent(silence) if timeouts.is_hang(silence) => {
                let refusal = Refusal::failed(format!("{fault}; its work hangs, or needs a longer --time"));
                let has_command = self.probes.iter().any(|samples| samples.probe == probe::COMMAND);
                self.refuse(if has_command { refusal.with_remedy(FOR_A_SERVER) } else { refusal });
            }
            Fault::Silent(_) => {
                if self.refusal().is_none() {
                    self.state = State::OutOfTime;
                }
            }
            _ if self.starts() == 0 => self.refuse(fault.at_first_start(launch)),
            _ => self.refuse(Refusal::failed(fault.to_string())),
        }
    }

    /// Samples from a fence that later broke are not to be trusted, so every probe goes with it.
    fn refuse(&mut self, refusal: Refusal) {
        if self.refusal().is_some() {
            return;
        }
        for samples in &mut self.probes {
            samples.refusal.get_or_insert_with(|| refusal.clone());
        }
        self.state = State::Refused(refusal);
    }

    /// Why a probe has no figures, when the reason is not its own.
    fn shortfall(&self, context: &Context) -> Refusal {
        if let Some(refusal) = self.refusal() {
            refusal.clone()
        } else if context.watch.stop_requested() {
            Refusal::failed("the run was interrupted before there were enough samples")
        } else {
            Refusal::failed("the time ran out before two pairs were timed; give a longer --time, or leave it out")
        }
    }

    pub fn result(&self, context: &Context, probe: usize) -> Comparison {
        self.probes[probe].result(&self.stack.name, context.options.margin_pct, &self.shortfall(context))
    }

    pub fn report(&self, context: &Context, run: &mut FenceRun) {
        for probe in 0..self.probes.len() {
            run.results.push(self.result(context, probe));
        }
        let mut shape = match self.inspection() {
            Some(inspection) => inspection.shape.clone(),
            None => FenceShape {
                gaps: vec![Gap::absent(Field::All, "the fence was never raised")],
                ..FenceShape::default()
            },
        };
        self.stack.identify(&mut shape);
        if self.refusal().is_none() {
            match self.raiser.as_ref().and_then(|raiser| raiser.cold_starts.result(&self.stack.name)) {
                Some(cold_start) => run.cold_start.push(cold_start),
                None => {
                    let reason = "the fence was not raised again once its caches were warm";
                    shape.gaps.push(Gap::absent(Field::ColdStart, reason));
                }
            }
        }
        run.fences.push(shape);
    }
}
