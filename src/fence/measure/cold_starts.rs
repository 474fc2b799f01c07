//! How long each raising of one fence took.

use std::time::Duration;

use crate::fence::backend::launch::Phases;
use crate::record::{ColdStart, Millis, Phase};
use crate::sampling::stats;

const FEWEST_FOR_AN_INTERVAL: usize = 6;

#[derive(Default)]
pub struct ColdStarts {
    times: Vec<Duration>,
    /// Those of every start, one after the other.
    pub phases: Phases,
}

impl ColdStarts {
    pub fn add(&mut self, time: Duration) {
        self.times.push(time);
    }

    pub fn count(&self) -> usize {
        self.times.len()
    }

    pub fn latest(&self) -> Duration {
        self.times.last().copied().unwrap_or_default()
    }

    /// `None` with fewer than two starts, since the first only warms the caches.
    pub fn result(&self, fence: &str) -> Option<ColdStart> {
        let samples_ms: Vec<Millis> = self.times.iter().skip(1).map(|&time| time.into()).collect();
        let samples = || samples_ms.iter().map(|millis| millis.0);
        let median_ms = Millis(stats::median(samples())?);
        let level =
            stats::level_over_time(samples().map(f64::ln)).filter(|_| samples_ms.len() >= FEWEST_FOR_AN_INTERVAL);
        let ci95_ms =
            level.map(|level| [level.low, level.high].map(|end| Millis(median_ms.0 * (end - level.centre).exp())));
        Some(ColdStart { fence: fence.to_owned(), median_ms, ci95_ms, samples_ms, phases: self.median_phases() })
    }

    fn median_phases(&self) -> Vec<Phase> {
        // In the order of their last appearance. Only the teardown is kept of the first start, so it appears first.
        let mut names = Vec::new();
        for (name, _) in &self.phases {
            names.retain(|earlier| earlier != name);
            names.push(*name);
        }
        names.into_iter().filter_map(|name| self.median_phase(name)).collect()
    }

    fn median_phase(&self, name: &str) -> Option<Phase> {
        let named = self.phases.iter().filter(|(other, _)| *other == name);
        let median = stats::median(named.map(|&(_, time)| Millis::from(time).0))?;
        Some(Phase { name: name.to_owned(), median_ms: Millis(median) })
    }
}
