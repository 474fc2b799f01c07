//! Any number of durations in little memory, each to within a quarter of a percent.

use std::collections::BTreeMap;
use std::time::Duration;

/// In each factor of e.
const BUCKETS: f64 = 200.0;

#[derive(Clone, Default)]
pub struct Histogram {
    counts: BTreeMap<u16, u64>,
}

impl Histogram {
    pub fn add(&mut self, time: Duration) {
        let bucket = ((time.as_nanos() as f64).ln() * BUCKETS).round();
        *self.counts.entry(bucket as u16).or_default() += 1;
    }

    pub fn merged<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut whole = Self::default();
        for (&bucket, count) in parts.into_iter().flat_map(|part| &part.counts) {
            *whole.counts.entry(bucket).or_default() += count;
        }
        whole
    }

    pub fn count(&self) -> u64 {
        self.counts.values().sum()
    }

    /// The log of the nanoseconds that `share` of the durations do not exceed. `None` of no durations.
    pub fn log_quantile(&self, share: f64) -> Option<f64> {
        let rank = (self.count() as f64 * share).ceil() as u64;
        let mut seen = 0;
        for (&bucket, count) in &self.counts {
            seen += count;
            if seen >= rank {
                return Some(f64::from(bucket) / BUCKETS);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_those_of_all_the_parts() {
        let mut parts = [Histogram::default(), Histogram::default()];
        (1..=1000).for_each(|micros| parts[usize::from(micros > 900)].add(Duration::from_micros(micros)));
        let whole = Histogram::merged(&parts);
        for (share, nanos) in [(0.5, 500e3), (0.99, 990e3), (1.0, 1e6)] {
            assert!((whole.log_quantile(share).unwrap().exp() / nanos - 1.0).abs() < 0.0026, "{share}");
        }
        assert_eq!((whole.count(), Histogram::default().log_quantile(0.5)), (1000, None));
    }
}
