//! `--explain`: raises the layers of each slow fence alone around the service, and times its latency in them.

use super::protocol::plan::Protocol;
use super::trial::{Baseline, Trial};
use crate::fence::Refusal;
use crate::fence::hosting::choice::Choice;
use crate::fence::hosting::layers::{self, Layer};
use crate::fence::hosting::site::Site;
use crate::fence::hosting::workload::Workload;
use crate::record::{Explanation, FenceShape, Verdict};
use crate::sampling::schedule::Schedule;
use crate::sampling::stats;

pub struct Explainer<'a> {
    pub site: &'a Site<'a>,
    pub workload: &'a Workload,
    pub protocol: &'a Protocol<'a>,
    /// The run's baseline.
    pub baseline: &'a Choice,
    pub margin_pct: f64,
}

impl Explainer<'_> {
    pub fn explain(&self, trials: &[Trial], schedule: Schedule) -> Vec<Explanation> {
        let is_slow = |trial: &&Trial| {
            let verdict = trial.latency().map(|latency| stats::verdict(latency.interval_pct(), self.margin_pct));
            verdict == Some(Verdict::Slower) && !trial.shape.is_control()
        };
        let slow: Vec<_> = trials.iter().filter(is_slow).collect();
        let explain = |(done, trial): (usize, &&Trial)| self.take_apart(trial, schedule.share(slow.len() - done));
        slow.iter().enumerate().filter_map(explain).collect()
    }

    /// A runtime forbids most fences inside it, so each layer is timed against the thinnest baseline.
    fn take_apart(&self, trial: &Trial, schedule: Schedule) -> Option<Explanation> {
        let origin = self.workload.kind();
        let thinnest = Choice::thinnest(origin);
        let cpu = Some(self.protocol.placement.generator());
        let mut layers = layers::of(trial.venue?, &trial.shape, self.baseline, &thinnest, origin);
        let reference = self.site.venue(&thinnest, self.workload, cpu).ok()?;
        let baseline = Baseline::new(&thinnest.name, &reference);

        let prepare = |(index, layer): (usize, &Layer)| {
            Some((index, layer.venue(self.site, self.workload, cpu)?.map_err(Refusal::from)))
        };
        let venues: Vec<_> = layers.iter().enumerate().filter_map(prepare).collect();
        let mut trials = Vec::new();
        for (index, venue) in &venues {
            let shape = FenceShape { fence: layers[*index].cost.layer.clone(), ..FenceShape::default() };
            trials.push(Trial::new(self.protocol, &baseline, venue.as_ref().map_err(Refusal::clone), shape));
        }
        schedule.run(self.protocol.watch, &mut trials);

        for ((index, _), alone) in venues.iter().zip(&trials) {
            let result = alone.result(self.margin_pct);
            let cost = &mut layers[*index].cost;
            cost.overhead_pct = result.latency.map(|latency| latency.overhead_pct);
            cost.ci95_pct = result.latency.map(|latency| latency.ci95_pct);
            cost.reason = result.reason;
        }
        Some(layers::explanation(&trial.shape.fence, trial.latency()?, layers))
    }
}
