//! The paired protocol: two workers take turns at short blocks, and the pair becomes one sample.

use std::time::Duration;

use crate::fence::client::connection::Fault;
use crate::fence::client::pair::{Side, WorkerPair};
use crate::fence::measure::rate::{Rate, shortest_block};
use crate::fence::measure::samples::{Calibration, ProbeSamples};
use crate::fence::wire::message::{Block, Quota, Timing};
use crate::record::{self, Nanos};
use crate::sampling::stats;

/// A block this long warms its own caches, and a spare one would cost too much.
const SELF_WARMING: Duration = Duration::from_millis(100);
/// Enough for a median, and to repay the round that was spent on warming up.
const FEWEST_WARMED_ROUNDS: u32 = 3;
const MOST_ROUNDS: u32 = 128;
/// Periods of a quota over which sustained work is timed.
const QUOTA_PERIODS: u32 = 3;

/// Times one probe on one pair for about `time`, and adds the sample to its lane.
pub fn sample(
    pair: &mut WorkerPair,
    lane: &mut ProbeSamples,
    time: Duration,
    quota: Option<Quota>,
) -> Result<(), Fault> {
    // The host goes first on a new lane, so that a probe that fails everywhere is not blamed on the fence.
    for side in if lane.blocks.is_none() { Side::BOTH } else { Side::shuffled() } {
        pair.prepare(side, lane.probe)?;
    }
    let Calibration { blocks, round, .. } = match lane.blocks {
        // Unless this pair's clock is far slower to read than the first one's.
        Some(calibration) if shortest_block(pair) < 2 * calibration.length => calibration,
        _ => *lane.blocks.insert(calibrate(pair, quota)?),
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
    let usage = || rounds.iter().filter_map(|[host, fenced]| Some([host.usage?, fenced.usage?]));
    lane.usage.extend(usage());
    lane.first_runs.extend(usage().next().map(|sides| sides.map(|side| side.first_run)));
    Ok(())
}

fn calibrate(pair: &mut WorkerPair, quota: Option<Quota>) -> Result<Calibration, Fault> {
    let paces = [Rate::of(pair, Side::Host)?, Rate::of(pair, Side::Fenced)?];
    let length = shortest_block(pair);
    let [host, fenced] = paces.map(|pace| pace.operations_in(length));
    // Equal blocks share their fixed costs equally, so they are only given up when one side is far slower.
    let fenced = if (0.25..4.0).contains(&(paces[1].nanos_each / paces[0].nanos_each)) { host } else { fenced };
    let lead_in = paces[0].lead_in(pair.worker(Side::Fenced).start);
    let mut blocks = [host, fenced].map(|operations| Block { lead_in, ..Block::of(operations) });
    let mut round = paces[0].time_for(blocks[0]) + paces[1].time_for(blocks[1]);
    // Short blocks slip between a quota's stalls. The lead-in spends what was saved up while waiting.
    if let Some(Quota { period, .. }) = quota {
        blocks[0].at_least = period;
        blocks[1] = Block { lead_in: period, at_least: period * QUOTA_PERIODS, ..blocks[1] };
        round += period * (QUOTA_PERIODS + 2);
    }
    Ok(Calibration { blocks, round, length })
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
