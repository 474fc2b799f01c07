//! Raising a prepared stack for one pair of workers after another.

use std::time::Instant;

use anyhow::Result;

use super::baseline::Baseline;
use super::cold_starts::ColdStarts;
use super::inspect::{Inspection, inspect};
use super::stack::{Prepared, Stack};
use crate::fence::backend::context::Context;
use crate::fence::backend::launch::Launch;
use crate::fence::backend::place::Place;
use crate::fence::client::{Fault, Side, Sides, Timeouts, WorkerPair};
use crate::record::Phase;

pub struct Raiser {
    parts: Vec<Prepared>,
    baseline: Option<Baseline>,
    places: Sides<Place>,
    /// What the first pair showed.
    pub inspection: Option<Inspection>,
    pub cold_starts: ColdStarts,
}

impl Raiser {
    pub fn prepare(context: &Context, stack: &Stack) -> Result<Self> {
        let reference = Stack::baseline(context.options).map_err(anyhow::Error::msg)?;
        // The control is the baseline against itself.
        let fence = reference.as_ref().filter(|_| stack.is_control()).unwrap_or(stack);
        let baseline = reference.as_ref().map(|reference| Baseline::prepare(context, reference, fence)).transpose()?;
        let host = baseline.as_ref().map_or(Place::Host, |baseline| Place::Baseline(baseline.name.clone()));
        let fenced = if stack.is_control() { host.clone() } else { Place::Fence(stack.name.clone()) };
        Ok(Self {
            parts: fence.prepare(context)?,
            baseline,
            places: Sides { host, fenced },
            inspection: None,
            cold_starts: ColdStarts::default(),
        })
    }

    /// Raises the stack as it fills in `launch`, and starts a pair. Call [`Self::lower`] whether or not that works.
    pub fn start_pair<'a>(
        &mut self,
        context: &Context<'a>,
        launch: &mut Launch,
        start_cpu: Option<usize>,
        timeouts: Timeouts,
    ) -> Result<WorkerPair<'a>, Fault> {
        let began = Instant::now();
        for part in &mut self.parts {
            part.raise(context, launch)?;
        }
        let raising = began.elapsed();
        let other_side = match &mut self.baseline {
            Some(baseline) => baseline.raise(context, launch)?,
            None => launch.for_the_host(context),
        };
        let launches = Sides { host: &other_side, fenced: &*launch };
        let mut pair = WorkerPair::start(context, launches, self.places.clone(), start_cpu, timeouts)?;
        let worker_ready = pair.worker(Side::Fenced).start_time;
        if self.inspection.is_none() {
            let baselines_parts = self.baseline.as_ref().map_or(&[][..], |baseline| &baseline.parts);
            self.inspection = Some(inspect(context, &mut pair, &self.parts, baselines_parts, launches)?);
        } else if !launch.phases.is_empty() {
            self.cold_starts.phases.append(&mut launch.phases);
            self.cold_starts.phases.push((Phase::WORKER_READY, worker_ready));
        }
        self.cold_starts.add(raising + worker_ready);
        Ok(pair)
    }

    /// Lowers every part, the innermost first, and returns the first error.
    pub fn lower(&mut self, context: &Context) -> Result<()> {
        let mut outcome = self.baseline.as_mut().map_or(Ok(()), |baseline| baseline.lower(context));
        for part in self.parts.iter_mut().rev() {
            let lowered = part.fence.lower(context, &mut self.cold_starts.phases);
            outcome = outcome.and(lowered);
        }
        outcome
    }
}
