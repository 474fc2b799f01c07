//! The paired protocol: two workers take turns at short blocks, and the pair becomes one sample.

use std::time::Duration;

use fastrand::Rng;

use super::rate::{Rate, shortest_block};
use super::samples::{Calibration, ProbeSamples};
use super::workers::Workers;
use crate::fence::client::{Fault, Side, Sides};
use crate::fence::probe;
use crate::fence::wire::{Block, Quota, Timing};
use crate::record::{Nanos, Pair};
use crate::sampling::stats;

/// A block this long warms its own caches, and a spare one would cost too much.
const SELF_WARMING: Duration = Duration::from_millis(100);
/// Enough for a median, and to repay the round that was spent on warming up.
const FEWEST_WARMED_ROUNDS: u32 = 3;
/// A command's runs differ more than its pairs do, so after the first few pairs less time goes into warming up.
const ROUNDS_OF_A_COMMAND: u32 = 7;
const QUICK_PAIRS: usize = 4;
const MOST_ROUNDS: u32 = 128;
/// Periods of a quota over which sustained work is timed.
const QUOTA_PERIODS: u32 = 3;

/// One block on each side.
type Round = Sides<Timing>;

/// Times one probe on one pair for about `time`, and adds that sample to the others.
pub fn sample(
    workers: &mut impl Workers,
    samples: &mut ProbeSamples,
    time: Duration,
    quotas: Sides<Option<Quota>>,
    rng: &mut Rng,
) -> Result<(), Fault> {
    // The host goes first with a new probe, so that one that fails everywhere is not blamed on the fence.
    let first = if samples.calibration.is_none() { Side::Host } else { Side::random(rng) };
    Sides::make(first, |side| workers.prepare(side, samples.probe))?;

    let calibration = match samples.calibration {
        // It is kept unless this pair's clock is far slower to read than the first one's.
        Some(earlier) if shortest_block(workers) < 2 * earlier.length => earlier,
        _ => calibrate(workers, quotas)?,
    };
    samples.calibration = Some(calibration);

    let is_a_settled_command = samples.probe == probe::COMMAND && samples.pairs.len() >= QUICK_PAIRS;
    let fewest = if is_a_settled_command { ROUNDS_OF_A_COMMAND } else { FEWEST_WARMED_ROUNDS };
    let rounds = play(workers, calibration, samples.timed_part(time), fewest, rng)?;
    let pair = reduce(&rounds).ok_or_else(|| Fault::Garbled("the clock is too coarse to time a block".to_owned()))?;
    samples.pairs.push(pair);
    samples.command.add_rounds(&rounds);
    Ok(())
}

fn calibrate(workers: &mut impl Workers, quotas: Sides<Option<Quota>>) -> Result<Calibration, Fault> {
    let rates = Sides::make(Side::Host, |side| Rate::of(workers, side))?;
    let length = shortest_block(workers);
    let lead_in = rates.host.lead_in(workers.fenced_start_time());
    let mut host = Block { lead_in, ..Block::of(rates.host.operations_in(length)) };
    let mut fenced = host;
    // Equal blocks share their fixed costs equally, so they are only given up when one side is far slower.
    let slowdown = rates.fenced.nanos_each / rates.host.nanos_each;
    if !(0.25..4.0).contains(&slowdown) {
        fenced.operations = rates.fenced.operations_in(length);
    }
    let mut round = rates.host.time_for(host) + rates.fenced.time_for(fenced);
    // Short blocks slip between a quota's stalls. The lead-in spends what was saved up while waiting.
    if let Some(Quota { period, .. }) = quotas.fenced.or(quotas.host) {
        for (block, quota) in [(&mut host, quotas.host), (&mut fenced, quotas.fenced)] {
            block.at_least = period;
            if let Some(Quota { period, .. }) = quota {
                block.lead_in = period;
                block.at_least = period * QUOTA_PERIODS;
            }
            round += block.lead_in + block.at_least;
        }
    }
    Ok(Calibration { blocks: Sides { host, fenced }, round, length })
}

/// Warms both sides up, and then plays the rounds that fit in `time`.
fn play(
    workers: &mut impl Workers,
    calibration: Calibration,
    time: Duration,
    fewest_if_warmed: u32,
    rng: &mut Rng,
) -> Result<Vec<Round>, Fault> {
    let Calibration { blocks, round, .. } = calibration;
    let mut play_round = || Sides::make(Side::random(rng), |side| workers.time(side, *blocks.get(side)));
    let needs_warming = round < 2 * SELF_WARMING;
    if needs_warming {
        play_round()?;
    }
    let fewest = if needs_warming { fewest_if_warmed } else { 1 };
    let that_fit = time.div_duration_f64(round) as u32;
    (0..that_fit.clamp(fewest, MOST_ROUNDS)).map(|_| play_round()).collect()
}

/// `None` when a block took no time at all.
fn reduce(rounds: &[Round]) -> Option<Pair> {
    if rounds.iter().any(|round| round.host.elapsed.is_zero() || round.fenced.elapsed.is_zero()) {
        return None;
    }
    let host = || rounds.iter().map(|round| round.host.nanos_each());
    let fenced = || rounds.iter().map(|round| round.fenced.nanos_each());
    let log_ratios = fenced().zip(host()).map(|(fenced, host)| (fenced / host).ln());
    let total_ratio = fenced().sum::<f64>() / host().sum::<f64>();
    Some(Pair {
        host_ns: Nanos(stats::median(host())?),
        fenced_ns: Nanos(stats::median(fenced())?),
        log_ratio: stats::median(log_ratios)?,
        total_log_ratio: total_ratio.ln(),
        rounds: rounds.len() as u32,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fence::wire::Refusal;
    use crate::record::Verdict;

    /// Two workers whose clock moves only by the work that they are asked to do.
    struct Script {
        nanos_each: Sides<f64>,
        /// Each block leaves the machine this many times slower for the next.
        drift: f64,
        /// The first block of a round takes this many times longer.
        going_first: f64,
        /// Each block is up to this share slower or faster.
        noise: f64,
        /// The share of the time in which the fenced worker may run, which only work of a period or more feels.
        quota: Option<Quota>,
        clock_reading: Duration,
        refuses: bool,
        rng: Rng,
        slowness: f64,
        timed: Vec<(Side, Block)>,
    }

    fn script(host: f64, fenced: f64) -> Script {
        Script {
            nanos_each: Sides { host, fenced },
            drift: 1.0,
            going_first: 1.0,
            noise: 0.0,
            quota: None,
            clock_reading: Duration::from_nanos(30),
            refuses: false,
            rng: Rng::with_seed(1),
            slowness: 1.0,
            timed: Vec::new(),
        }
    }

    impl Workers for Script {
        fn prepare(&mut self, side: Side, _: &str) -> Result<(), Fault> {
            self.slowness = 1.0;
            if self.refuses { Err(Refusal::failed(format!("{side:?}")).into()) } else { Ok(()) }
        }

        fn time(&mut self, side: Side, block: Block) -> Result<Timing, Fault> {
            let mut nanos_each = self.nanos_each.get(side) * self.slowness;
            nanos_each *= 1.0 + self.noise * (2.0 * self.rng.f64() - 1.0);
            // Blocks with a lead-in come in rounds of two.
            let played = self.timed.iter().filter(|(_, earlier)| !earlier.lead_in.is_zero()).count();
            if played % 2 == 0 {
                nanos_each *= self.going_first;
            }
            if let Some(quota) = self.quota
                && side == Side::Fenced
                && block.at_least >= quota.period
            {
                nanos_each *= 100.0 / quota.percent();
            }
            let batches = (block.at_least.as_nanos() as f64 / nanos_each / block.operations as f64).ceil().max(1.0);
            let operations = block.operations * batches as u64;
            self.slowness *= self.drift;
            self.timed.push((side, block));
            Ok(Timing {
                operations,
                elapsed: Duration::from_nanos((operations as f64 * nanos_each) as u64),
                usage: None,
            })
        }

        fn clock_reading(&self) -> Duration {
            self.clock_reading
        }

        fn fenced_start_time(&self) -> Duration {
            Duration::from_millis(1)
        }
    }

    fn add_pairs(script: &mut Script, samples: &mut ProbeSamples, pairs: usize) {
        let mut rng = Rng::with_seed(2);
        for _ in 0..pairs {
            script.timed.clear();
            let quota = Sides { host: None, fenced: script.quota };
            sample(script, samples, Duration::from_millis(4), quota, &mut rng).unwrap();
        }
    }

    fn measure(script: &mut Script, pairs: usize) -> ProbeSamples {
        let mut samples = ProbeSamples::new("scripted");
        add_pairs(script, &mut samples, pairs);
        samples
    }

    /// Checks that the interval holds `truth`, and lies within `tolerance` of it, all in percent.
    #[track_caller]
    fn assert_finds(samples: &ProbeSamples, truth: f64, tolerance: f64) {
        let [low, high] = samples.estimate().unwrap().interval_pct().map(|end| end.0 - truth);
        assert!((-tolerance..=1e-6).contains(&low) && (-1e-6..=tolerance).contains(&high), "{low} to {high} off");
    }

    #[test]
    fn a_planted_ten_percent_is_recovered_from_noise() {
        let samples = measure(&mut Script { noise: 0.05, ..script(200.0, 220.0) }, 40);
        assert_finds(&samples, 10.0, 2.5);
        assert!((samples.estimate().unwrap().centre.exp() - 1.1).abs() < 0.003);
        let result = samples.result("scripted", 1.0, &Refusal::failed(""));
        assert_eq!(result.verdict, Some(Verdict::Slower));
        assert!((result.host_ns.unwrap().0 - 200.0).abs() < 2.0, "{:?}", result.host_ns);
    }

    #[test]
    fn drift_and_going_first_cancel_out() {
        // In a fixed order, these would show as 2% and as 5%.
        assert_finds(&measure(&mut Script { drift: 1.02, noise: 0.02, ..script(200.0, 200.0) }, 400), 0.0, 0.5);
        assert_finds(&measure(&mut Script { going_first: 1.05, noise: 0.02, ..script(200.0, 200.0) }, 400), 0.0, 1.0);
    }

    #[test]
    fn a_quota_lengthens_the_blocks_until_its_stalls_show() {
        let quota = Quota { allowed: Duration::from_millis(25), period: Duration::from_millis(100) };
        let samples = measure(&mut Script { quota: Some(quota), ..script(200.0, 200.0) }, 5);
        assert_finds(&samples, 300.0, 0.01);
        let blocks = samples.calibration.unwrap().blocks;
        assert_eq!([blocks.host.at_least, blocks.fenced.lead_in], [quota.period; 2]);
        assert_eq!(blocks.fenced.at_least, 3 * quota.period);
    }

    #[test]
    fn blocks_are_equal_unless_one_side_is_far_slower() {
        let operations = |fenced| {
            let blocks = measure(&mut script(200.0, fenced), 1).calibration.unwrap().blocks;
            [blocks.host.operations, blocks.fenced.operations]
        };
        assert_eq!(operations(600.0), [400, 400]);
        assert_eq!(operations(20_000.0), [400, 4]);
    }

    #[test]
    fn a_calibration_is_kept_until_a_pair_has_a_far_slower_clock() {
        let mut script = script(200.0, 200.0);
        let mut samples = measure(&mut script, 2);
        // One round to warm up, and the 20 of 200 µs that fit in 4 ms.
        assert_eq!((script.timed.len(), samples.pairs[1].rounds), (42, 20));
        script.clock_reading = Duration::from_micros(2);
        add_pairs(&mut script, &mut samples, 1);
        assert_eq!(samples.calibration.unwrap().blocks.host.operations, 10_000);
    }

    #[test]
    fn a_long_operation_is_neither_warmed_up_nor_repeated() {
        let mut script = script(6e8, 6e8);
        measure(&mut script, 1);
        // One run on each side to find the rate, and one that counts.
        assert_eq!(script.timed.len(), 4);
    }

    #[test]
    fn a_probe_that_fails_everywhere_is_laid_to_the_host_and_a_still_clock_is_refused() {
        let fault = |mut script: Script, seed| {
            let mut samples = ProbeSamples::new("scripted");
            sample(
                &mut script,
                &mut samples,
                Duration::ZERO,
                Sides { host: None, fenced: None },
                &mut Rng::with_seed(seed),
            )
            .unwrap_err()
        };
        for seed in 0..8 {
            assert_eq!(fault(Script { refuses: true, ..script(1.0, 1.0) }, seed).to_string(), "Host");
        }
        assert!(matches!(fault(script(200.0, 1e-12), 0), Fault::Garbled(_)));
    }

    fn timing(operations: u64, micros: u64) -> Timing {
        Timing { operations, elapsed: Duration::from_micros(micros), usage: None }
    }

    #[test]
    fn a_stall_shows_in_the_total_but_not_in_the_median() {
        let steady = Round { host: timing(100, 1000), fenced: timing(50, 550) };
        let stalled = Round { fenced: timing(50, 4900), ..steady };
        let pair = reduce(&[steady, steady, stalled]).unwrap();
        assert_eq!((pair.host_ns, pair.fenced_ns), (Nanos(10_000.0), Nanos(11_000.0)));
        assert!((pair.log_ratio.exp() - 1.1).abs() < 1e-9);
        assert!((pair.total_log_ratio.exp() - 4.0).abs() < 1e-9);
    }

    #[test]
    fn a_block_that_took_no_time_gives_no_sample() {
        assert_eq!(reduce(&[Round { host: timing(100, 0), fenced: timing(100, 1000) }]), None);
    }
}
