//! The samples of one probe in one fence, and the result that they add up to.

use std::time::Duration;

use super::command_figures::CommandFigures;
use crate::fence::client::Sides;
use crate::fence::probe;
use crate::fence::wire::{Block, Refusal};
use crate::record::{Comparison, Field, Gap, Millis, Nanos, Pair, Series, Status, Verdict};
use crate::sampling::stats::{self, Estimate};

pub struct ProbeSamples {
    pub probe: &'static str,
    pub calibration: Option<Calibration>,
    pub pairs: Vec<Pair>,
    pub command: CommandFigures,
    /// What a published protocol gives in place of pairs.
    pub series: Option<Series>,
    pub refusal: Option<Refusal>,
}

/// The size of each side's block.
#[derive(Clone, Copy)]
pub struct Calibration {
    pub blocks: Sides<Block>,
    /// About how long both blocks take together.
    pub round: Duration,
    /// How long the host's block was meant to be.
    pub length: Duration,
}

impl ProbeSamples {
    pub fn new(probe: &'static str) -> Self {
        Self {
            probe,
            calibration: None,
            pairs: Vec::new(),
            command: CommandFigures::default(),
            series: None,
            refusal: None,
        }
    }

    /// The part of `time` that is left for timed work, once the user's command has had its preparation.
    pub fn timed_part(&self, time: Duration) -> Duration {
        if self.probe == probe::COMMAND { time.mul_f64(self.command.timed_share()) } else { time }
    }

    /// The log of the fence's time over the host's.
    pub fn estimate(&self) -> Option<Estimate> {
        if self.refusal.is_some() {
            return None;
        }
        stats::ratio_over_time(self.pairs.iter().map(|pair| pair.log_ratio))
    }

    /// `shortfall` is the result when the probe has neither enough samples nor a refusal of its own.
    pub fn result(&self, fence: &str, margin_pct: f64, shortfall: &Refusal) -> Comparison {
        let mut result = if let Some(refusal) = &self.refusal {
            without_figures(refusal)
        } else if let Some(series) = &self.series {
            sequential_figures(series)
        } else {
            self.paired_figures(margin_pct).unwrap_or_else(|| without_figures(shortfall))
        };
        self.command.add_to(&mut result);
        Comparison { fence: fence.to_owned(), probe: self.probe.to_owned(), pairs: self.pairs.clone(), ..result }
    }

    fn paired_figures(&self, margin_pct: f64) -> Option<Comparison> {
        let estimate = self.estimate()?;
        let log_host = stats::level_over_time(self.pairs.iter().map(|pair| pair.host_ns.0.ln()))?.centre;
        let sum_of_totals: f64 = self.pairs.iter().map(|pair| pair.total_log_ratio).sum();
        Some(Comparison {
            status: Status::Measured,
            host_ns: Some(Nanos(log_host.exp())),
            // Taken through the paired ratio, since drift in the machine moves each side's own average.
            fenced_ns: Some(Nanos((log_host + estimate.centre).exp())),
            overhead_pct: Some(stats::percent(estimate.centre)),
            ci95_pct: Some(estimate.interval_pct()),
            verdict: Some(stats::verdict(estimate.interval_pct(), margin_pct)),
            total_overhead_pct: Some(stats::percent(sum_of_totals / self.pairs.len() as f64)),
            ..Comparison::default()
        })
    }
}

fn without_figures(refusal: &Refusal) -> Comparison {
    let Refusal { status, reason, remedy } = refusal.clone();
    Comparison { status, reason: Some(reason), remedy, ..Comparison::default() }
}

fn sequential_figures(series: &Series) -> Comparison {
    let one_operation = |batch: Millis| Nanos(batch.0 * 1e6 / series.operations as f64);
    let total = |batches: &[Millis]| batches.iter().map(|batch| batch.0).sum::<f64>();
    let median_ratio = series.fenced_median_ms.0 / series.host_median_ms.0;
    let total_ratio = total(&series.fenced_ms) / total(&series.host_ms);
    Comparison {
        status: Status::Measured,
        host_ns: Some(one_operation(series.host_median_ms)),
        fenced_ns: Some(one_operation(series.fenced_median_ms)),
        overhead_pct: Some(stats::percent(median_ratio.ln())),
        verdict: Some(Verdict::Inconclusive),
        total_overhead_pct: Some(stats::percent(total_ratio.ln())),
        series: Some(series.clone()),
        gaps: vec![Gap::absent(Field::Ci95Pct, "a published protocol has no interval; compare the control's gap")],
        ..Comparison::default()
    }
}
