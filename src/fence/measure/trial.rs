//! One fence over a whole run: raising it for each pair, and what became of it.

use std::time::{Duration, Instant};

use crate::fence::backend::fence::{Context, Fence, Launch, Launcher, Phases};
use crate::fence::backend::os;
use crate::fence::client::connection::Fault;
use crate::fence::client::pair::{Side, WorkerPair};
use crate::fence::measure::inspect::{self, Inspection};
use crate::fence::measure::samples::ProbeSamples;
use crate::fence::measure::selection::Stack;
use crate::fence::wire::message::Quota;
use crate::fence::wire::refusal::Refusal;
use crate::record::{ColdStart, Comparison, FenceRun, FenceShape, Gap, Millis, Phase, Protocol};
use crate::sampling::schedule::Timeouts;
use crate::sampling::stats;

/// A silence shorter than this is the end of the time, not a hang.
const SHORTEST_HANG: Duration = Duration::from_secs(1);

pub struct Trial {
    pub stack: Stack,
    pub lanes: Vec<ProbeSamples>,
    /// What the first pair showed.
    pub inspection: Option<Inspection>,
    pub spent: Duration,
    pub last_pair: Duration,
    /// The shorter of the last two, so that one stall does not make the next pair look too dear to try.
    pub likely_pair: Duration,
    /// It needs no more pairs.
    pub finished: bool,
    /// `None` until the first pair, and while one is running.
    fences: Option<Vec<Box<dyn Fence>>>,
    starts: Vec<Duration>,
    phases: Phases,
    refusal: Option<Refusal>,
    /// A probe took its worker with it, so the running pair is of no more use.
    pair_lost: bool,
    /// Where the running pair starts the user's command.
    start_cpu: Option<usize>,
    /// The fence killed a worker that moved between CPUs, which says nothing about the command.
    forbids_moving: bool,
}

impl Trial {
    pub fn new(stack: &Stack, probes: &[&'static str]) -> Self {
        Self {
            stack: stack.clone(),
            lanes: probes.iter().map(|probe| ProbeSamples::new(probe)).collect(),
            inspection: None,
            spent: Duration::ZERO,
            last_pair: Duration::ZERO,
            likely_pair: Duration::ZERO,
            finished: false,
            fences: None,
            starts: Vec::new(),
            phases: Vec::new(),
            refusal: None,
            pair_lost: false,
            start_cpu: None,
            forbids_moving: false,
        }
    }

    /// Whether it wants another pair. With every probe refused, it still wants its cold starts.
    pub fn is_open(&self) -> bool {
        /// One to warm the caches, and enough for an interval.
        const ENOUGH_STARTS: usize = 11;
        let live = self.lanes.iter().any(|lane| lane.refusal.is_none());
        self.refusal.is_none() && !self.finished && (live || self.starts() < ENOUGH_STARTS)
    }

    /// The samples that every probe still in the running has.
    pub fn pairs(&self) -> usize {
        let live = self.lanes.iter().filter(|lane| lane.refusal.is_none());
        live.map(|lane| lane.pairs.len()).min().unwrap_or(self.starts())
    }

    pub fn starts(&self) -> usize {
        self.starts.len()
    }

    pub fn start_cost(&self) -> Duration {
        self.starts.last().copied().unwrap_or_default()
    }

    /// A CPU quota that binds the fenced worker and not the host's.
    pub fn throttle(&self) -> Option<Quota> {
        self.inspection.as_ref()?.throttle
    }

    pub fn raise_once(mut self, context: &Context) -> Result<(), Refusal> {
        self.with_pair(context, Timeouts::PUBLISHED, |_, _| Ok(())).ok_or_else(|| self.shortfall(context))
    }

    /// Raises the fence, starts a pair, does `work` and takes it all down. `None` means that something went wrong,
    /// which the trial then knows.
    pub fn with_pair<T>(
        &mut self,
        context: &Context,
        patience: Timeouts,
        work: impl FnOnce(&mut WorkerPair, &mut Self) -> Result<T, Fault>,
    ) -> Option<T> {
        if self.refusal.is_some() || context.watch.stop_requested() {
            return None;
        }
        let prepared = self.fences.take().map_or_else(|| self.stack.prepare(context), Ok);
        let mut fences = prepared.map_err(|error| self.refuse(error.into())).ok()?;
        let (began, mut launch) = (Instant::now(), Launch::plain(context));
        self.pair_lost = false;
        let outcome = self.start_pair(context, &mut fences, &mut launch, patience).and_then(|mut p| work(&mut p, self));
        for fence in fences.iter_mut().rev() {
            if let Err(error) = fence.lower(context, &mut self.phases) {
                self.refuse(error.into());
            }
        }
        self.fences = Some(fences);
        let outcome = outcome.map_err(|fault| self.record_fault(fault, &launch)).ok();
        let took = began.elapsed();
        self.likely_pair = if self.last_pair.is_zero() { took } else { took.min(self.last_pair) };
        self.last_pair = took;
        self.spent += took;
        outcome
    }

    fn start_pair<'a>(
        &mut self,
        context: &Context<'a>,
        fences: &mut [Box<dyn Fence>],
        launch: &mut Launch,
        patience: Timeouts,
    ) -> Result<WorkerPair<'a>, Fault> {
        let began = Instant::now();
        fences.iter_mut().try_for_each(|fence| fence.raise(context, launch))?;
        let raising = began.elapsed();
        let unpinned = context.cpu.is_none() && context.options.protocol == Protocol::Paired;
        self.start_cpu = os::current_cpu().filter(|_| unpinned && !self.forbids_moving);
        let mut pair = WorkerPair::start(context, launch, self.start_cpu, patience)?;
        let ready = pair.worker(Side::Fenced).start;
        if self.inspection.is_none() {
            self.inspection = Some(inspect::inspect(context, &mut pair, fences, launch)?);
        } else if !launch.phases.is_empty() {
            self.phases.append(&mut launch.phases);
            self.phases.push(("worker ready", ready));
        }
        self.starts.push(raising + ready);
        Ok(pair)
    }

    fn record_fault(&mut self, fault: Fault, launch: &Launch) {
        let refusal = match (fault, launch.remedy.filter(|_| self.starts.is_empty())) {
            (Fault::Stopped, _) => return,
            (Fault::Silent(waited), _) if waited < SHORTEST_HANG + 4 * self.last_pair => return self.finished = true,
            (fault @ Fault::Silent(_), _) => {
                Refusal::failed(format!("{fault}; its work hangs, or needs a longer --time"))
            }
            (Fault::Refused(refusal), _) => refusal,
            (fault, Some(remedy)) if launch.launcher != Launcher::Wrapper => {
                Refusal::unavailable(fault.to_string(), remedy)
            }
            (fault, remedy) => Refusal { remedy: remedy.map(str::to_owned), ..Refusal::failed(fault.to_string()) },
        };
        self.refuse(refusal);
    }

    /// Samples from a fence that later broke are not to be trusted, so every probe goes with it.
    fn refuse(&mut self, refusal: Refusal) {
        for lane in &mut self.lanes {
            lane.refusal.get_or_insert_with(|| refusal.clone());
        }
        self.refusal.get_or_insert(refusal);
    }

    /// Does `work` for one probe, unless that probe has been refused. A fault of the probe's own ends only its lane.
    pub fn in_lane<T>(
        &mut self,
        index: usize,
        work: impl FnOnce(&mut ProbeSamples) -> Result<T, Fault>,
    ) -> Result<Option<T>, Fault> {
        let lane = &mut self.lanes[index];
        if lane.refusal.is_some() || self.pair_lost {
            return Ok(None);
        }
        match work(lane) {
            Ok(value) => return Ok(Some(value)),
            Err(Fault::Refused(refusal)) => lane.refusal = Some(refusal),
            Err(Fault::Killed) if self.start_cpu.is_some() => (self.forbids_moving, self.pair_lost) = (true, true),
            Err(fault @ Fault::Killed) => {
                lane.refusal = Some(Refusal::denied(fault.to_string()));
                self.pair_lost = true;
            }
            Err(fault) => return Err(fault),
        }
        Ok(None)
    }

    /// Why a probe has no figures, when the reason is not its own.
    fn shortfall(&self, context: &Context) -> Refusal {
        self.refusal.clone().unwrap_or_else(|| {
            Refusal::failed(if context.watch.stop_requested() {
                "the run was interrupted before there were enough samples"
            } else {
                "the time ran out before two pairs were timed; give a longer --time, or leave it out"
            })
        })
    }

    pub fn result(&self, context: &Context, lane: usize) -> Comparison {
        self.lanes[lane].result(&self.stack.name, context.options.margin_pct, &self.shortfall(context))
    }

    pub fn report(self, context: &Context, run: &mut FenceRun) {
        run.results.extend((0..self.lanes.len()).map(|lane| self.result(context, lane)));
        let cold_start = self.cold_start().filter(|_| self.refusal.is_none());
        let mut shape = self.inspection.map(|inspection| inspection.shape).unwrap_or_else(|| FenceShape {
            gaps: vec![Gap::absent("*", "the fence was never raised")],
            ..FenceShape::default()
        });
        if cold_start.is_none() && self.refusal.is_none() {
            shape.gaps.push(Gap::absent("cold_start", "the fence was not raised again once its caches were warm"));
        }
        run.cold_start.extend(cold_start);
        run.fences.push(FenceShape { fence: self.stack.name, requested: self.stack.requested, ..shape });
    }

    fn cold_start(&self) -> Option<ColdStart> {
        // The first start warms the caches.
        let samples_ms: Vec<Millis> = self.starts.iter().skip(1).map(|&start| start.into()).collect();
        let mut phases: Vec<Phase> = Vec::new();
        // The first pair's teardown is the only phase kept from it, so first sight would put it first.
        for (name, _) in self.phases.iter().rev() {
            if phases.iter().all(|phase| phase.name != *name) {
                let times = self.phases.iter().filter(|(other, _)| other == name);
                let median_ms = Millis(stats::median(times.map(|&(_, time)| Millis::from(time).0))?);
                phases.insert(0, Phase { name: (*name).to_owned(), median_ms });
            }
        }
        Some(ColdStart {
            fence: self.stack.name.clone(),
            median_ms: Millis(stats::median(samples_ms.iter().map(|ms| ms.0))?),
            ci95_ms: stats::median_interval(samples_ms.iter().map(|ms| ms.0)).map(|interval| interval.map(Millis)),
            samples_ms,
            phases,
        })
    }
}
