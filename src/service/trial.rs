//! One fence over a whole run: a fresh pair of instances for each turn, and what became of them.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use anyhow::Result;

use super::figures;
use super::first_response::{self, Patience};
use super::protocol::client::time_the_client;
use super::protocol::generated::put_load_on;
use super::protocol::plan::{Protocol, Totals, too_many_errors};
use super::protocol::sides::{BASELINE, FENCED, OnSide, figures_of, in_turn};
use crate::fence::Refusal;
use crate::fence::hosting::instance::Instance;
use crate::fence::hosting::venue::Venue;
use crate::record::{FenceShape, Field, Gap, ServiceResult, ServiceSample, Status};
use crate::sampling::schedule::{FEWEST_SAMPLES, Subject, Turn};
use crate::sampling::stats::Estimate;
use crate::sys::wait::GaveUp;

const SHORTEST_START_LIMIT: Duration = Duration::from_secs(5);
const LONGEST_START_LIMIT: Duration = Duration::from_secs(120);
/// A side with a greater share of errors has no figure.
const MOST_ERRORS: f64 = 0.001;

/// The other side of every pair.
pub struct Baseline<'a> {
    name: &'a str,
    venue: &'a Venue<'a>,
    has_worked: Cell<bool>,
    last_start: Cell<Option<Duration>>,
    /// It failed before it ever worked, so no fence need try.
    refusal: RefCell<Option<Refusal>>,
}

impl<'a> Baseline<'a> {
    pub fn new(name: &'a str, venue: &'a Venue<'a>) -> Self {
        Self { name, venue, has_worked: Cell::new(false), last_start: Cell::new(None), refusal: RefCell::new(None) }
    }
}

pub struct Trial<'a> {
    protocol: &'a Protocol<'a>,
    baseline: &'a Baseline<'a>,
    pub venue: Option<&'a Venue<'a>>,
    /// It gains its proof and settings from the first pair.
    pub shape: FenceShape,
    samples: Vec<ServiceSample>,
    totals: Totals,
    refusal: Option<Refusal>,
    pub gaps: Vec<Gap>,
}

impl<'a> Trial<'a> {
    pub fn new(
        protocol: &'a Protocol<'a>,
        baseline: &'a Baseline<'a>,
        venue: Result<&'a Venue<'a>, Refusal>,
        shape: FenceShape,
    ) -> Self {
        let (venue, refusal) = (venue.as_ref().ok().copied(), venue.err());
        Self {
            protocol,
            baseline,
            venue,
            shape,
            samples: Vec::new(),
            totals: Totals::default(),
            refusal,
            gaps: Vec::new(),
        }
    }

    pub fn latency(&self) -> Option<Estimate> {
        self.refusal().is_none().then(|| figures::latency(&self.samples))?
    }

    fn sample(&mut self, venue: &Venue, turn: Turn) -> Result<ServiceSample> {
        let Protocol { dialogue, watch, .. } = self.protocol;
        let limit = turn.longest_wait.clamp(SHORTEST_START_LIMIT, LONGEST_START_LIMIT);
        let mut sample = ServiceSample::default();
        let mut pair = in_turn(|side| {
            let patience = Patience { limit, usual: self.baseline.last_start.get() };
            let (instance, took) =
                first_response::start([self.baseline.venue, venue][side], dialogue, patience, *watch)?;
            figures_of(&mut sample, side).first_response_ms = Some(took.into());
            if side == BASELINE {
                self.baseline.last_start.set(Some(took));
            }
            Ok(instance)
        })?;
        let loaded = self.load(venue, &mut pair, &mut sample, turn.longest_wait.max(limit));
        // Each may take seconds to end, so they do that together.
        loaded.inspect_err(|_| pair.iter().for_each(Instance::dismiss))?;

        // Beside its twin, it would be charged for only half of the pages that they share.
        let [baseline, fenced] = pair;
        drop(baseline);
        match Instance::memory(&[fenced]) {
            Ok(bytes) => sample.memory_bytes = Some(bytes),
            Err(error) if self.samples.is_empty() => self.gaps.push(Gap::absent(Field::MemoryBytes, error.to_string())),
            Err(_) => {}
        }
        Ok(sample)
    }

    fn load(
        &mut self,
        venue: &Venue,
        pair: &mut [Instance; 2],
        sample: &mut ServiceSample,
        longest_client: Duration,
    ) -> Result<()> {
        if let Some(script) = self.protocol.client {
            time_the_client(self.protocol, script, pair, sample, &mut self.totals, longest_client)?;
        }
        if self.protocol.generates {
            put_load_on(self.protocol, pair, sample, &mut self.totals)?;
        }
        in_turn(|side| pair[side].check_running())?;
        if self.samples.is_empty() {
            let shape = venue.inspect(&mut pair[FENCED])?;
            self.shape = FenceShape { fence: self.shape.fence.clone(), requested: self.shape.requested, ..shape };
        }
        Ok(())
    }

    fn record_error(&mut self, venue: &Venue, error: anyhow::Error) {
        let (side, error) = match error.downcast::<OnSide>() {
            Ok(OnSide { side, error }) => (side, error),
            Err(error) => (FENCED, error),
        };
        // Whatever an interruption broke, the samples so far are good.
        if self.protocol.watch.stop_requested() {
            return;
        }
        let mut refusal = match GaveUp::behind(&error) {
            Some(GaveUp::TimedOut(_)) => Refusal::from(error).with_remedy("give a longer --time"),
            _ => Refusal::from(error),
        };
        let is_the_baselines = side == BASELINE || self.shape.is_control();
        let has_worked = if is_the_baselines { self.baseline.has_worked.get() } else { !self.samples.is_empty() };
        if has_worked {
            refusal.status = Status::Failed;
        } else if refusal.status == Status::Failed {
            refusal = if is_the_baselines { self.baseline.venue } else { venue }.why_unavailable().unwrap_or(refusal);
        }
        if is_the_baselines {
            refusal = self.in_the_baseline(refusal);
            self.baseline.refusal.replace((!has_worked).then(|| refusal.clone()));
        }
        self.refusal = Some(refusal);
    }

    fn in_the_baseline(&self, refusal: Refusal) -> Refusal {
        Refusal { reason: format!("in the baseline ({}), {}", self.baseline.name, refusal.reason), ..refusal }
    }

    /// Why it has no figures.
    fn refusal(&self) -> Option<Refusal> {
        let wrong_on = |side: usize| too_many_errors(&self.totals.tallies[side], MOST_ERRORS).map(Refusal::failed);
        let refusal = self.refusal.clone().or(self.baseline.refusal.borrow().clone());
        let refusal = refusal.or(wrong_on(FENCED)).or(wrong_on(BASELINE).map(|wrong| self.in_the_baseline(wrong)));
        let shortfall = if self.protocol.watch.stop_requested() {
            "the run was interrupted before it had enough samples"
        } else {
            "the time ran out before it had enough samples; give a longer --time"
        };
        refusal.or((self.samples.len() < FEWEST_SAMPLES).then(|| Refusal::failed(shortfall)))
    }

    pub fn result(&self, margin_pct: f64) -> ServiceResult {
        let [baseline, fenced] = &self.totals.tallies;
        let requests = Some(baseline.requests + fenced.requests).filter(|&count| count > 0);
        let errors = requests.map(|_| baseline.errors + fenced.errors);
        let mut result =
            ServiceResult { fence: self.shape.fence.clone(), requests, errors, ..ServiceResult::default() };
        if let Some(Refusal { status, reason, remedy }) = self.refusal() {
            return ServiceResult { status, reason: Some(reason), remedy, ..result };
        }
        result.status = Status::Measured;
        result.samples.clone_from(&self.samples);
        result.gaps.clone_from(&self.gaps);
        figures::fill_in(&mut result, &self.totals, margin_pct);
        result
    }
}

impl Subject for Trial<'_> {
    fn name(&self) -> &str {
        &self.shape.fence
    }

    fn wants_samples(&self) -> bool {
        self.refusal.is_none() && self.baseline.refusal.borrow().is_none()
    }

    fn samples(&self) -> usize {
        self.samples.len()
    }

    fn figures(&self) -> usize {
        1
    }

    fn estimates(&self) -> Vec<Estimate> {
        Vec::from_iter(self.latency())
    }

    fn get_ready(&mut self) {}

    fn take_sample(&mut self, turn: Turn) {
        let Some(venue) = self.venue else { return };
        match self.sample(venue, turn) {
            Ok(sample) => {
                self.samples.push(sample);
                self.baseline.has_worked.set(true);
            }
            Err(error) => self.record_error(venue, error),
        }
    }
}
