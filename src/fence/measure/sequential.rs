//! The published protocols, exactly as long as they were published: one side after the other, and no interval.

use std::time::Duration;

use crate::fence::backend::fence::Context;
use crate::fence::client::connection::Fault;
use crate::fence::client::pair::Side;
use crate::fence::measure::rate::Rate;
use crate::fence::measure::trial::Trial;
use crate::fence::wire::message::Block;
use crate::record::{Millis, Protocol, Series};
use crate::sampling::schedule::Timeouts;
use crate::sampling::stats;

const CAPBENCH_OPERATIONS: u64 = 200_000;
const CAPBENCH_SERIES: usize = 5;
const LMBENCH_WARM_UP: Duration = Duration::from_secs(1);
const LMBENCH_BATCHES: usize = 101;
/// lmbench's shortest timing interval. The slower side's batches are this long.
const LMBENCH_BATCH: Duration = Duration::from_millis(5);
/// One to warm the caches, and six for an interval on the cold start.
const FEWEST_STARTS: usize = 7;

pub fn run(context: &Context, trials: &mut [Trial]) {
    let count = trials.len();
    for (index, trial) in trials.iter_mut().enumerate() {
        for lane in 0..trial.lanes.len() {
            let step = format!("{} {}", trial.stack.name, trial.lanes[lane].probe);
            context.watch.progress(&step, (index as f64 + lane as f64 / trial.lanes.len() as f64) / count as f64);
            trial.lanes[lane].series = match context.options.protocol {
                Protocol::Capbench => capbench(context, trial, lane),
                _ => lmbench(context, trial, lane),
            };
        }
        while trial.starts() < FEWEST_STARTS && trial.with_pair(context, Timeouts::PUBLISHED, |_, _| Ok(())).is_some() {
        }
    }
}

/// Each series gets a fresh worker in a freshly raised fence, which is what rolls a ZFS jail back.
fn capbench(context: &Context, trial: &mut Trial, lane: usize) -> Option<Series> {
    let mut batches = [Vec::new(), Vec::new()];
    for side in Side::BOTH {
        for _ in 0..CAPBENCH_SERIES {
            let timing = trial.with_pair(context, Timeouts::PUBLISHED, |pair, trial| {
                trial.in_lane(lane, |lane| {
                    pair.prepare(side, lane.probe)?;
                    pair.time(side, Block::of(CAPBENCH_OPERATIONS))
                })
            })??;
            batches[side as usize].push(timing.elapsed.into());
        }
    }
    series(CAPBENCH_OPERATIONS, batches)
}

fn lmbench(context: &Context, trial: &mut Trial, lane: usize) -> Option<Series> {
    let (operations, batches) = trial.with_pair(context, Timeouts::PUBLISHED, |pair, trial| {
        trial.in_lane(lane, |lane| {
            let mut pace = |side| pair.prepare(side, lane.probe).and_then(|()| Rate::of(pair, side));
            let (host, fenced) = (pace(Side::Host)?, pace(Side::Fenced)?);
            let operations = host.operations_in(LMBENCH_BATCH).min(fenced.operations_in(LMBENCH_BATCH));
            // lmbench never sleeps between batches, so waking up is no part of one.
            let batch = Block { lead_in: host.lead_in(pair.worker(Side::Fenced).start), ..Block::of(operations) };
            let mut measure = |side| -> Result<Vec<Millis>, Fault> {
                pair.time(side, Block { at_least: LMBENCH_WARM_UP, ..batch })?;
                (0..LMBENCH_BATCHES).map(|_| Ok(pair.time(side, batch)?.elapsed.into())).collect()
            };
            Ok((batch.operations, [measure(Side::Host)?, measure(Side::Fenced)?]))
        })
    })??;
    series(operations, batches)
}

fn series(operations: u64, [host_ms, fenced_ms]: [Vec<Millis>; 2]) -> Option<Series> {
    let median = |batches: &[Millis]| stats::median(batches.iter().map(|ms| ms.0)).filter(|&ms| ms > 0.0).map(Millis);
    Some(Series {
        operations,
        host_median_ms: median(&host_ms)?,
        fenced_median_ms: median(&fenced_ms)?,
        host_ms,
        fenced_ms,
    })
}
