//! From the samples of one fence to its figures, each with an interval.

use super::protocol::plan::Totals;
use super::protocol::sides::{BASELINE, FENCED};
use crate::record::{
    Bytes, Cost, Field, Gap, InstanceFigures, Millis, Nanos, Percent, Percentiles, ServiceResult, ServiceSample, Tail,
    Throughput,
};
use crate::sampling::histogram::Histogram;
use crate::sampling::stats::{self, Estimate};

/// With fewer, no request lies beyond the 99th percentile.
const FEWEST_FOR_A_TAIL: u64 = 100;
/// The stretches of the run whose percentiles give the interval of the whole run's.
const SECTIONS: usize = 5;

/// Fills in `result` from its samples.
pub fn fill_in(result: &mut ServiceResult, totals: &Totals, margin_pct: f64) {
    let samples = &result.samples;
    result.latency = cost(samples, |side| side.latency_ns, |sample| sample.latency_log_ratio, margin_pct);
    result.client = cost(samples, |side| side.client_ns, |sample| sample.client_log_ratio, margin_pct);
    result.cpu = cost(samples, |side| side.cpu_ns, |sample| log_ratio(sample, |side| Some(side.cpu_ns?.0)), margin_pct);
    let is_limited = 2 * totals.limited_pairs > samples.len();
    result.throughput = throughput(samples, is_limited, margin_pct);

    // The first start fills the caches.
    let warm = samples.iter().skip(usize::from(samples.len() > 2));
    if let Some([centre, low, high]) = start(warm.filter_map(|sample| Some(sample.fenced.first_response_ms?.0))) {
        result.first_response_ms = Some(Millis(centre));
        result.first_response_ci95_ms = Some([low, high].map(Millis));
    }
    if let Some([centre, low, high]) = typical(samples.iter().filter_map(|sample| Some(sample.memory_bytes?.0 as f64)))
    {
        result.memory_bytes = Some(Bytes(centre.round() as u64));
        result.memory_ci95_bytes = Some([low, high].map(|end| Bytes(end.round() as u64)));
    }
    if totals.hides_time {
        result.cpu = None;
        let reason = "the service ignores SIGCHLD, so the kernel keeps no account of the children that it forks";
        result.gaps.push(Gap::absent(Field::Cpu, reason));
    } else if result.cpu.is_none() {
        result.gaps.push(Gap::absent(Field::Cpu, "its processes used too little time to measure"));
    }

    let (Some(throughput), Some(rate)) = (result.throughput, totals.rate) else {
        let reason = "the client is timed as a whole; add --load for single requests";
        result.gaps.extend([Field::Latency, Field::Throughput, Field::Tail].map(|field| Gap::absent(field, reason)));
        return;
    };
    if is_limited {
        let reason = "the generator's CPU was full, so throughput is only a lower bound";
        result.gaps.push(Gap::note(Field::Throughput, reason));
    }
    match tail(totals, rate, throughput.baseline_rps.min(throughput.fenced_rps)) {
        Ok(tail) => result.tail = Some(tail),
        Err(reason) => result.gaps.push(Gap::absent(Field::Tail, reason)),
    }
}

/// The log of the fence's latency over the baseline's.
pub fn latency(samples: &[ServiceSample]) -> Option<Estimate> {
    stats::ratio_over_time(samples.iter().filter_map(|sample| sample.latency_log_ratio))
}

fn log_ratio(sample: &ServiceSample, figure: fn(&InstanceFigures) -> Option<f64>) -> Option<f64> {
    Some((figure(&sample.fenced)? / figure(&sample.baseline)?).ln()).filter(|ratio| ratio.is_finite())
}

/// A positive figure, and the ends of its interval.
fn typical(values: impl Iterator<Item = f64>) -> Option<[f64; 3]> {
    stats::level_over_time(values.filter(|&value| value > 0.0).map(f64::ln)).map(unlogged)
}

/// As [`typical`]. A start follows the machine's speed, and a run has too few to tell that drift from their own scatter.
fn start(times: impl Iterator<Item = f64>) -> Option<[f64; 3]> {
    let logs = Vec::from_iter(times.filter(|&time| time > 0.0).map(f64::ln));
    let median = |logs: &[f64]| stats::median(logs.iter().copied());
    let of_sections = Vec::from_iter(stats::stretches(&logs, SECTIONS).filter_map(median));
    stats::pooled_over_time(median(&logs)?, &of_sections).map(unlogged)
}

fn unlogged(Estimate { centre, low, high }: Estimate) -> [f64; 3] {
    [centre, low, high].map(f64::exp)
}

fn cost(
    samples: &[ServiceSample],
    time: fn(&InstanceFigures) -> Option<Nanos>,
    log_ratio: fn(&ServiceSample) -> Option<f64>,
    margin_pct: f64,
) -> Option<Cost> {
    let estimate = stats::ratio_over_time(samples.iter().filter_map(log_ratio))?;
    let [baseline, ..] = typical(samples.iter().filter_map(|sample| Some(time(&sample.baseline)?.0)))?;
    Some(Cost {
        baseline_ns: Nanos(baseline),
        // Taken through the paired ratio, since drift in the machine moves each side's own average.
        fenced_ns: Nanos(baseline * estimate.centre.exp()),
        overhead_pct: stats::percent(estimate.centre),
        ci95_pct: estimate.interval_pct(),
        verdict: stats::verdict(estimate.interval_pct(), margin_pct),
    })
}

fn throughput(samples: &[ServiceSample], is_limited: bool, margin_pct: f64) -> Option<Throughput> {
    let estimate = stats::ratio_over_time(samples.iter().filter_map(|sample| log_ratio(sample, |side| side.rps)))?;
    let [baseline_rps, ..] = typical(samples.iter().filter_map(|sample| sample.baseline.rps))?;
    let [low, high] = estimate.interval_pct();
    let loss = [Percent(-high.0), Percent(-low.0)];
    Some(Throughput {
        baseline_rps,
        fenced_rps: baseline_rps * estimate.centre.exp(),
        change_pct: stats::percent(estimate.centre),
        ci95_pct: [low, high],
        verdict: (!is_limited).then(|| stats::verdict(loss, margin_pct)),
    })
}

/// An error says why there is none.
fn tail(totals: &Totals, rate_rps: f64, sustained: f64) -> Result<Tail, String> {
    if rate_rps > sustained {
        let remedy =
            if totals.rate_is_given { "lower --rate" } else { "its first pairs were faster, so give a --rate" };
        return Err(format!(
            "the slower side sustains {sustained:.0} requests a second, and not {rate_rps:.0}; {remedy}"
        ));
    }
    let of = |side| percentiles(&Vec::from_iter(totals.tails.iter().map(|pair: &[Histogram; 2]| &pair[side])));
    let (baseline, fenced) = of(BASELINE).zip(of(FENCED)).ok_or("too few requests for a p99; give a longer --time")?;
    Ok(Tail { rate_rps, baseline, fenced })
}

/// The pairs are pooled, so that a stall counts even if most pairs have none.
fn percentiles(pairs: &[&Histogram]) -> Option<Percentiles> {
    let whole = Histogram::merged(pairs.iter().copied());
    if whole.count() < FEWEST_FOR_A_TAIL {
        return None;
    }
    let sections: Vec<_> =
        stats::stretches(pairs, SECTIONS).map(|part| Histogram::merged(part.iter().copied())).collect();
    let quantile = |share| {
        let of_sections: Vec<_> = sections.iter().filter_map(|section| section.log_quantile(share)).collect();
        stats::pooled_over_time(whole.log_quantile(share)?, &of_sections).map(|estimate| unlogged(estimate).map(Nanos))
    };
    let [p50_ns, p50_low, p50_high] = quantile(0.5)?;
    let [p99_ns, p99_low, p99_high] = quantile(0.99)?;
    let p99_low = Nanos(p99_low.0.max(p50_low.0));
    Some(Percentiles { p50_ns, p50_ci95_ns: [p50_low, p50_high], p99_ns, p99_ci95_ns: [p99_low, p99_high] })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::record::Verdict;

    #[test]
    fn a_stall_in_one_pair_of_ten_shows_in_p99_and_not_in_p50() {
        let mut pairs = vec![Histogram::default(); 10];
        for (index, pair) in pairs.iter_mut().enumerate() {
            (0..100)
                .for_each(|request| pair.add(Duration::from_millis(if index == 3 && request < 20 { 50 } else { 1 })));
        }
        let found = percentiles(&Vec::from_iter(&pairs)).unwrap();
        assert_eq!([found.p50_ns, found.p99_ns].map(|time| (time.0 / 1e6).round()), [1.0, 50.0]);
        assert!(percentiles(&[&Histogram::default()]).is_none());
    }

    #[test]
    fn a_percentiles_interval_holds_every_state_that_the_run_passed_through() {
        let pair = |micros| {
            let mut pair = Histogram::default();
            (0..100).for_each(|_| pair.add(Duration::from_micros(micros)));
            pair
        };
        let pairs = [100, 100, 100, 100, 150].map(pair);
        let [low, high] = percentiles(&Vec::from_iter(&pairs)).unwrap().p50_ci95_ns;
        assert!(low.0 < 100e3 && (150e3..200e3).contains(&high.0), "{low:?} to {high:?}");

        let pairs = [100, 100, 100, 100, 10_000].map(pair);
        let [low, high] = percentiles(&Vec::from_iter(&pairs)).unwrap().p99_ci95_ns;
        assert!((20e3..100e3).contains(&low.0) && (10e6..50e6).contains(&high.0), "{low:?} to {high:?}");
    }

    #[test]
    fn a_starts_interval_holds_a_speed_that_the_machine_had_for_part_of_the_run() {
        let [centre, low, high] = start([50.0, 50.0, 50.0, 50.0, 50.0, 50.0, 70.0, 70.0].into_iter()).unwrap();
        assert!(centre.round() == 50.0 && low < 50.0 && (70.0..100.0).contains(&high), "{centre}: {low} to {high}");
    }

    #[test]
    fn fewer_requests_a_second_are_slower_and_a_full_generator_gives_no_verdict() {
        let side = |rps| InstanceFigures { rps: Some(rps), ..InstanceFigures::default() };
        let sample = |rps| ServiceSample { baseline: side(1000.0), fenced: side(rps), ..ServiceSample::default() };
        let samples = [499.0, 500.0, 501.0].map(sample);
        let found = throughput(&samples, false, 1.0).unwrap();
        assert_eq!((found.change_pct.0.round(), found.verdict), (-50.0, Some(Verdict::Slower)));
        assert_eq!(throughput(&samples, true, 1.0).unwrap().verdict, None);
    }
}
