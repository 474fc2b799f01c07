//! The samples of one probe in one fence, and the result that they add up to.

use std::time::Duration;

use crate::fence::client::{Side, Sides};
use crate::fence::wire::{Block, Refusal, Usage};
use crate::record::{
    Bytes, CommandUsage, Comparison, Field, FirstRun, Gap, Millis, Nanos, Pair, Series, Status, Verdict,
};
use crate::sampling::stats::{self, Estimate};

/// A first run that is surely this many times dearer than the later ones gets a caveat.
const FAR_DEARER: f64 = 1.5;

pub struct ProbeSamples {
    pub probe: &'static str,
    pub calibration: Option<Calibration>,
    pub pairs: Vec<Pair>,
    /// The use of CPU and memory in each round of the user's command.
    pub usage: Vec<Sides<Usage>>,
    /// The first run of that command in each pair.
    pub first_runs: Vec<Sides<Duration>>,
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
            usage: Vec::new(),
            first_runs: Vec::new(),
            series: None,
            refusal: None,
        }
    }

    /// The log of the fence's time over the host's.
    pub fn estimate(&self) -> Option<Estimate> {
        if self.refusal.is_some() {
            return None;
        }
        stats::trimmed_mean(self.pairs.iter().map(|pair| pair.log_ratio))
    }

    /// `shortfall` is the result when the probe has neither enough samples nor a refusal of its own.
    pub fn result(&self, fence: &str, margin_pct: f64, shortfall: &Refusal) -> Comparison {
        let result = if let Some(refusal) = &self.refusal {
            without_figures(refusal)
        } else if let Some(series) = &self.series {
            sequential_figures(series)
        } else {
            self.paired_figures(margin_pct).unwrap_or_else(|| without_figures(shortfall))
        };
        Comparison { fence: fence.to_owned(), probe: self.probe.to_owned(), pairs: self.pairs.clone(), ..result }
    }

    fn paired_figures(&self, margin_pct: f64) -> Option<Comparison> {
        let estimate = self.estimate()?;
        let log_host = stats::trimmed_mean(self.pairs.iter().map(|pair| pair.host_ns.0.ln()))?.centre;
        let sum_of_totals: f64 = self.pairs.iter().map(|pair| pair.total_log_ratio).sum();
        let usage = self.command_usage();
        let first_run = self.first_run();
        Some(Comparison {
            status: Status::Measured,
            host_ns: Some(Nanos(log_host.exp())),
            // Taken through the paired ratio, since drift in the machine moves each side's own average.
            fenced_ns: Some(Nanos((log_host + estimate.centre).exp())),
            overhead_pct: Some(stats::percent(estimate.centre)),
            ci95_pct: Some(estimate.interval_pct()),
            verdict: Some(stats::verdict(estimate.interval_pct(), margin_pct)),
            total_overhead_pct: Some(stats::percent(sum_of_totals / self.pairs.len() as f64)),
            usage,
            first_run,
            gaps: usage.map(|usage| command_gaps(estimate, usage, first_run)).unwrap_or_default(),
            ..Comparison::default()
        })
    }

    fn first_run(&self) -> Option<FirstRun> {
        // The first pair warms the caches.
        let warm = self.first_runs.get(1..)?;
        let log = |time: Duration| (time.as_nanos().max(1) as f64).ln();
        let ratio = stats::trimmed_mean(warm.iter().map(|run| log(run.fenced) - log(run.host)))?;
        let log_host = stats::trimmed_mean(warm.iter().map(|run| log(run.host)))?.centre;
        Some(FirstRun {
            host_ns: Nanos(log_host.exp()),
            fenced_ns: Nanos((log_host + ratio.centre).exp()),
            overhead_pct: stats::percent(ratio.centre),
            ci95_pct: ratio.interval_pct(),
        })
    }

    fn command_usage(&self) -> Option<CommandUsage> {
        Some(CommandUsage {
            host_cpu_ns: self.median_cpu(Side::Host)?,
            fenced_cpu_ns: self.median_cpu(Side::Fenced)?,
            host_peak_bytes: self.median_peak(Side::Host),
            fenced_peak_bytes: self.median_peak(Side::Fenced),
        })
    }

    fn median_cpu(&self, side: Side) -> Option<Nanos> {
        let times = self.usage.iter().map(|usage| usage.get(side).cpu.as_nanos() as f64);
        stats::median(times).map(Nanos)
    }

    fn median_peak(&self, side: Side) -> Option<Bytes> {
        let peaks = self.usage.iter().map(|usage| usage.get(side).peak_bytes as f64);
        let median = stats::median(peaks.filter(|&bytes| bytes > 0.0))?;
        Some(Bytes(median as u64))
    }
}

fn without_figures(refusal: &Refusal) -> Comparison {
    let Refusal { status, reason, remedy } = refusal.clone();
    Comparison { status, reason: Some(reason), remedy, ..Comparison::default() }
}

fn command_gaps(overhead: Estimate, usage: CommandUsage, first_run: Option<FirstRun>) -> Vec<Gap> {
    let mut gaps = Vec::new();
    let far_dearer = stats::percent(overhead.high + FAR_DEARER.ln());
    match first_run {
        Some(FirstRun { ci95_pct: [low, _], .. }) if low > far_dearer => {
            let reason = "the command's first run in a fresh fence costs far more than its overhead shows";
            gaps.push(Gap::note(Field::OverheadPct, reason));
        }
        Some(_) => {}
        None => gaps.push(Gap::absent(Field::FirstRun, "it takes three pairs")),
    }
    if usage.host_peak_bytes.is_none() || usage.fenced_peak_bytes.is_none() {
        gaps.push(Gap::absent(Field::Usage, "the command ended before the kernel sampled its memory"));
    }
    gaps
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
