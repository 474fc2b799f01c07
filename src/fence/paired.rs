//! The paired protocol: two workers take turns at short blocks, and the pair becomes one sample.

use std::time::Duration;

use super::lane::{Calibration, Lane};
use super::link::Fault;
use super::message::{Block, Quota, Timing};
use super::pair::{Pair, Side};
use super::stats;
use crate::record::{self, Nanos};

/// Most rounds of blocks this short fall between two timer ticks, even at 1,000 Hz in a guest, so a median is of
/// undisturbed ones. Longer blocks find the same effects, with wider intervals.
const BLOCK: Duration = Duration::from_micros(80);
/// Untimed work before a block, so that the block does not time the worker's waking up.
const LEAD_IN: Duration = Duration::from_micros(20);
/// A block this long warms its own caches, and a spare one would cost too much.
const SELF_WARMING: Duration = Duration::from_millis(100);
/// Enough for a median, and to repay the round that was spent on warming up.
const FEWEST_WARMED_ROUNDS: u32 = 3;
const MOST_ROUNDS: u32 = 128;
/// Periods of a quota over which sustained work is timed.
const QUOTA_PERIODS: u32 = 3;

/// Times one probe on one pair for about `time`, and adds the sample to its lane.
pub(super) fn sample(pair: &mut Pair, lane: &mut Lane, time: Duration, quota: Option<Quota>) -> Result<(), Fault> {
    // The host goes first on a new lane, so that a probe that fails everywhere is not blamed on the fence.
    for side in if lane.blocks.is_none() { Side::BOTH } else { Side::shuffled() } {
        pair.prepare(side, lane.probe)?;
    }
    let Calibration { blocks, round } = match lane.blocks {
        Some(calibration) => calibration,
        None => *lane.blocks.insert(calibrate(pair, quota)?),
    };
    let mut play_round = || -> Result<[Timing; 2], Fault> {
        let order = Side::shuffled();
        let mut play = |side: Side| pair.time(side, blocks[side as usize]);
        let (first, second) = (play(order[0])?, play(order[1])?);
        Ok(if order[0] == Side::Host { [first, second] } else { [second, first] })
    };
    let needs_warming = round < 2 * SELF_WARMING;
    if needs_warming {
        play_round()?;
    }
    let fewest = if needs_warming { FEWEST_WARMED_ROUNDS } else { 1 };
    let count = (time.div_duration_f64(round) as u32).clamp(fewest, MOST_ROUNDS);
    let rounds = (0..count).map(|_| play_round()).collect::<Result<Vec<_>, _>>()?;
    let coarse = || Fault::Broken("the clock is too coarse to time a block".to_owned());
    lane.pairs.push(reduce(&rounds).ok_or_else(coarse)?);
    lane.usage.extend(rounds.iter().filter_map(|[host, fenced]| Some([host.usage?, fenced.usage?])));
    Ok(())
}

fn calibrate(pair: &mut Pair, quota: Option<Quota>) -> Result<Calibration, Fault> {
    let each = [nanos_each(pair, Side::Host)?, nanos_each(pair, Side::Fenced)?];
    let [host, fenced] = each.map(|nanos| operations_in(BLOCK, nanos));
    // Equal blocks share their fixed costs equally, so they are only given up when one side is far slower.
    let fenced = if (0.25..4.0).contains(&(each[1] / each[0])) { host } else { fenced };
    // An operation that fills a block dwarfs the waking up, and a spare one would double the cost.
    let lead_in = if host > 1 { LEAD_IN } else { Duration::ZERO };
    let mut blocks = [host, fenced].map(|operations| Block { lead_in, ..Block::of(operations) });
    let mut round = 2 * lead_in + Duration::from_nanos((host as f64 * each[0] + fenced as f64 * each[1]) as u64);
    // Short blocks slip between a quota's stalls. The lead-in spends what was saved up while waiting.
    if let Some(Quota { period, .. }) = quota {
        blocks[0].at_least = period;
        blocks[1] = Block { lead_in: period, at_least: period * QUOTA_PERIODS, ..blocks[1] };
        round += period * (QUOTA_PERIODS + 2);
    }
    Ok(Calibration { blocks, round })
}

/// How many operations fill `time`. At least one.
pub(super) fn operations_in(time: Duration, nanos_each: f64) -> u64 {
    ((time.as_nanos() as f64 / nanos_each).round() as u64).max(1)
}

/// A rough time for one operation: the best of three blocks that are long enough to time.
pub(super) fn nanos_each(pair: &mut Pair, side: Side) -> Result<f64, Fault> {
    /// More than any real clock needs to tick; only a far worker's lie gets here.
    const MOST_OPERATIONS: u64 = 1 << 32;
    let (mut operations, mut long_enough) = (1, Vec::new());
    while long_enough.len() < 3 && operations < MOST_OPERATIONS {
        let timing = pair.time(side, Block::of(operations))?;
        if timing.elapsed >= 5 * SELF_WARMING {
            return Ok(timing.nanos_each());
        } else if timing.elapsed >= BLOCK {
            long_enough.push(timing.nanos_each());
        } else {
            operations *= 4;
            long_enough.clear();
        }
    }
    long_enough.into_iter().reduce(f64::min).ok_or_else(|| Fault::Broken("the worker's clock stands still".to_owned()))
}

/// `None` when a block took no time at all.
fn reduce(rounds: &[[Timing; 2]]) -> Option<record::Pair> {
    if rounds.iter().flatten().any(|timing| timing.elapsed.is_zero()) {
        return None;
    }
    let each = |side: Side| rounds.iter().map(move |round| round[side as usize].nanos_each());
    Some(record::Pair {
        host_ns: Nanos(stats::median(each(Side::Host))?),
        fenced_ns: Nanos(stats::median(each(Side::Fenced))?),
        log_ratio: stats::median(each(Side::Fenced).zip(each(Side::Host)).map(|(fenced, host)| (fenced / host).ln()))?,
        total_log_ratio: (each(Side::Fenced).sum::<f64>() / each(Side::Host).sum::<f64>()).ln(),
        rounds: rounds.len() as u32,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timing(operations: u64, micros: u64) -> Timing {
        Timing { operations, elapsed: Duration::from_micros(micros), usage: None }
    }

    #[test]
    fn a_stall_shows_in_the_total_but_not_in_the_median() {
        let steady = [timing(100, 1000), timing(50, 550)];
        let pair = reduce(&[steady, steady, [timing(100, 1000), timing(50, 4900)]]).unwrap();
        assert_eq!((pair.host_ns, pair.fenced_ns), (Nanos(10_000.0), Nanos(11_000.0)));
        assert!((pair.log_ratio.exp() - 1.1).abs() < 1e-9);
        assert!((pair.total_log_ratio.exp() - 4.0).abs() < 1e-9);
    }

    #[test]
    fn a_block_that_took_no_time_gives_no_sample() {
        assert_eq!(reduce(&[[timing(100, 0), timing(100, 1000)]]), None);
    }
}
