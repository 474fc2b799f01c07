//! The samples of one probe in one fence, and the result that they add up to.

use std::time::Duration;

use crate::fence::wire::message::{Block, Usage};
use crate::fence::wire::refusal::Refusal;
use crate::record::{Bytes, CommandUsage, Comparison, FirstRun, Gap, Nanos, Pair, Series, Status, Verdict};
use crate::sampling::stats::{self, Estimate};

/// A first run that is surely this many times dearer than the later ones gets a caveat.
const FAR_DEARER: f64 = 1.5;

pub struct ProbeSamples {
    pub probe: &'static str,
    /// Each side's block, once calibrated.
    pub blocks: Option<Calibration>,
    pub pairs: Vec<Pair>,
    /// Each side's use of CPU and memory in each round of the user's command.
    pub usage: Vec<[Usage; 2]>,
    /// Each side's first run of that command in each pair.
    pub first_runs: Vec<[Duration; 2]>,
    pub series: Option<Series>,
    pub refusal: Option<Refusal>,
}

#[derive(Clone, Copy)]
pub struct Calibration {
    pub blocks: [Block; 2],
    /// About how long both blocks take together.
    pub round: Duration,
    /// How long the host's block was meant to be.
    pub length: Duration,
}

impl ProbeSamples {
    pub fn new(probe: &'static str) -> Self {
        Self {
            probe,
            blocks: None,
            pairs: Vec::new(),
            usage: Vec::new(),
            first_runs: Vec::new(),
            series: None,
            refusal: None,
        }
    }

    /// The log of the fence's time over the host's.
    pub fn estimate(&self) -> Option<Estimate> {
        stats::trimmed_mean(self.pairs.iter().map(|pair| pair.log_ratio)).filter(|_| self.refusal.is_none())
    }

    /// `shortfall` is the result when the lane has neither enough samples nor a refusal of its own.
    pub fn result(&self, fence: &str, margin_pct: f64, shortfall: &Refusal) -> Comparison {
        let figures = self.paired_figures(margin_pct).or_else(|| self.published_figures());
        let result = figures.unwrap_or_else(|| {
            let Refusal { status, reason, remedy } = self.refusal.as_ref().unwrap_or(shortfall).clone();
            Comparison { status, reason: Some(reason), remedy, ..Comparison::default() }
        });
        Comparison { fence: fence.to_owned(), probe: self.probe.to_owned(), pairs: self.pairs.clone(), ..result }
    }

    fn paired_figures(&self, margin_pct: f64) -> Option<Comparison> {
        let estimate = self.estimate()?;
        let host = stats::trimmed_mean(self.pairs.iter().map(|pair| pair.host_ns.0.ln()))?.centre;
        let total = self.pairs.iter().map(|pair| pair.total_log_ratio).sum::<f64>() / self.pairs.len() as f64;
        let mut result = Comparison {
            status: Status::Measured,
            host_ns: Some(Nanos(host.exp())),
            // Taken through the paired ratio, since drift in the machine moves each side's own average.
            fenced_ns: Some(Nanos((host + estimate.centre).exp())),
            overhead_pct: Some(stats::percent(estimate.centre)),
            ci95_pct: Some(estimate.interval_pct()),
            verdict: Some(stats::verdict(estimate.interval_pct(), margin_pct)),
            total_overhead_pct: Some(stats::percent(total)),
            usage: self.command_usage(),
            first_run: self.first_run(),
            ..Comparison::default()
        };
        match result.first_run {
            Some(FirstRun { ci95_pct: [low, _], .. }) if low > stats::percent(estimate.high + FAR_DEARER.ln()) => {
                let reason = "the command's first run in a fresh fence costs far more than its overhead shows";
                result.gaps.push(Gap::note("overhead_pct", reason));
            }
            None if result.usage.is_some() => result.gaps.push(Gap::absent("first_run", "it takes three pairs")),
            _ => {}
        }
        if result.usage.is_some_and(|usage| usage.host_peak_bytes.and(usage.fenced_peak_bytes).is_none()) {
            result.gaps.push(Gap::absent("usage", "the command ended before the kernel sampled its memory"));
        }
        Some(result)
    }

    fn published_figures(&self) -> Option<Comparison> {
        let series = self.series.as_ref().filter(|_| self.refusal.is_none())?;
        let each = |batch_ms: f64| Some(Nanos(batch_ms * 1e6 / series.operations as f64));
        let total = |batches: &[crate::record::Millis]| batches.iter().map(|batch| batch.0).sum::<f64>();
        Some(Comparison {
            status: Status::Measured,
            host_ns: each(series.host_median_ms.0),
            fenced_ns: each(series.fenced_median_ms.0),
            overhead_pct: Some(stats::percent((series.fenced_median_ms.0 / series.host_median_ms.0).ln())),
            verdict: Some(Verdict::Inconclusive),
            total_overhead_pct: Some(stats::percent((total(&series.fenced_ms) / total(&series.host_ms)).ln())),
            series: Some(series.clone()),
            gaps: vec![Gap::absent("ci95_pct", "a published protocol has no interval; compare the control's gap")],
            ..Comparison::default()
        })
    }

    fn first_run(&self) -> Option<FirstRun> {
        // The first pair warms the caches.
        let logs =
            || self.first_runs.iter().skip(1).map(|sides| sides.map(|time| (time.as_nanos().max(1) as f64).ln()));
        let ratio = stats::trimmed_mean(logs().map(|[host, fenced]| fenced - host))?;
        let host = stats::trimmed_mean(logs().map(|[host, _]| host))?.centre;
        Some(FirstRun {
            host_ns: Nanos(host.exp()),
            fenced_ns: Nanos((host + ratio.centre).exp()),
            overhead_pct: stats::percent(ratio.centre),
            ci95_pct: ratio.interval_pct(),
        })
    }

    fn command_usage(&self) -> Option<CommandUsage> {
        let cpu = |side: usize| stats::median(self.usage.iter().map(|usage| usage[side].cpu.as_nanos() as f64));
        let peak = |side: usize| {
            let sampled = self.usage.iter().map(|usage| usage[side].peak_bytes as f64).filter(|&bytes| bytes > 0.0);
            stats::median(sampled).map(|bytes| Bytes(bytes as u64))
        };
        Some(CommandUsage {
            host_cpu_ns: Nanos(cpu(0)?),
            fenced_cpu_ns: Nanos(cpu(1)?),
            host_peak_bytes: peak(0),
            fenced_peak_bytes: peak(1),
        })
    }
}
