//! Running the paired protocol on a schedule: each turn of a fence is one fresh pair of workers.

use std::time::Duration;

use super::live_pair::LivePair;
use super::paired;
use super::samples::ProbeSamples;
use super::selection::Selection;
use super::trial::Trial;
use crate::fence::backend::context::Context;
use crate::fence::client::{Fault, Timeouts};
use crate::fence::options::Options;
use crate::sampling::schedule::{Limits, Schedule, Subject, Turn};
use crate::sampling::stats::Estimate;

const DEFAULT_TIME: Duration = Duration::from_secs(29);
/// Enough rounds for a steady median. Each pair has a lasting offset of its own, so more time is better spent
/// on more pairs.
const SHORTEST_SAMPLE: Duration = Duration::from_millis(4);

pub fn limits(options: &Options, selection: &Selection) -> Limits {
    let default_time = (selection.is_small() && options.pairs.is_none()).then_some(DEFAULT_TIME);
    Limits {
        time: options.time.or(default_time),
        samples: options.pairs,
        // The other half is for the mechanisms.
        shared_time: if options.explain { DEFAULT_TIME / 2 } else { DEFAULT_TIME },
        // A time that the user gave is used in full.
        precise_within_pct: options.time.is_none().then_some(options.margin_pct),
    }
}

pub fn run(context: &Context, schedule: Schedule, trials: &mut [Trial]) {
    let mut subjects: Vec<_> = trials.iter_mut().map(|trial| PairedTrial { context, trial }).collect();
    schedule.run(context.watch, &mut subjects);
}

struct PairedTrial<'a> {
    context: &'a Context<'a>,
    trial: &'a mut Trial,
}

impl Subject for PairedTrial<'_> {
    fn name(&self) -> &str {
        &self.trial.stack.name
    }

    fn wants_samples(&self) -> bool {
        self.trial.wants_pairs()
    }

    fn samples(&self) -> usize {
        self.trial.pairs()
    }

    fn figures(&self) -> usize {
        self.trial.probes.len()
    }

    fn weight(&self) -> f64 {
        // A command's samples are few, and the fences need them more than the noise floor does.
        if self.trial.stack.is_control() && self.context.job.runs_long { 0.5 } else { 1.0 }
    }

    fn estimates(&self) -> Vec<Estimate> {
        self.trial.probes.iter().filter_map(ProbeSamples::estimate).collect()
    }

    fn get_ready(&mut self) {
        self.trial.prepare(self.context);
    }

    fn take_sample(&mut self, turn: Turn) {
        let timeouts = Timeouts::for_turn(turn, self.context.job);
        self.trial.with_pair(self.context, timeouts, sample_each_probe);
    }
}

fn sample_each_probe(pair: &mut LivePair) -> Result<(), Fault> {
    let probes = pair.probes.len();
    // Where pairs are dear, each is worth timing for longer.
    let time = (pair.cold_start / probes as u32).max(SHORTEST_SAMPLE);
    let throttle = pair.throttle;
    let mut rng = fastrand::Rng::new();
    let mut order: Vec<_> = (0..probes).collect();
    rng.shuffle(&mut order);
    for probe in order {
        pair.with_probe(probe, |workers, samples| paired::sample(workers, samples, time, throttle, &mut rng))?;
    }
    Ok(())
}
