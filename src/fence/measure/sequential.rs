//! The published protocols, exactly as long as they were published: one side after the other, and no interval.

use std::time::Duration;

use super::rate::Rate;
use super::trial::Trial;
use super::workers::Workers;
use crate::fence::backend::context::Context;
use crate::fence::client::{Fault, Side, Sides, Timeouts, WorkerPair};
use crate::fence::wire::Block;
use crate::record::{Millis, Protocol, Series};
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
    let steps: usize = trials.iter().map(|trial| trial.probes.len()).sum();
    let mut done = 0;
    for trial in trials {
        for probe in 0..trial.probes.len() {
            let step = format!("{} {}", trial.stack.name, trial.probes[probe].probe);
            context.watch.progress(&step, f64::from(done) / steps as f64);
            trial.probes[probe].series = match context.options.protocol {
                Protocol::Capbench => capbench(context, trial, probe),
                _ => lmbench(context, trial, probe),
            };
            done += 1;
        }
        while trial.starts() < FEWEST_STARTS {
            let started = trial.with_pair(context, Timeouts::UNSCHEDULED, |_| Ok(()));
            if started.is_none() {
                break;
            }
        }
    }
}

/// Does `work` for one probe, which it is told the name of, on a fresh pair in a freshly raised fence.
fn on_a_fresh_pair<T>(
    context: &Context,
    trial: &mut Trial,
    probe: usize,
    work: impl FnOnce(&mut WorkerPair, &str) -> Result<T, Fault>,
) -> Option<T> {
    let outcome = trial.with_pair(context, Timeouts::UNSCHEDULED, |pair| {
        pair.with_probe(probe, |workers, samples| work(workers, samples.probe))
    });
    outcome.flatten()
}

/// Each series gets a freshly raised fence, which is what rolls a ZFS jail back.
fn capbench(context: &Context, trial: &mut Trial, probe: usize) -> Option<Series> {
    let mut batches = Sides { host: Vec::new(), fenced: Vec::new() };
    for side in Side::BOTH {
        for _ in 0..CAPBENCH_SERIES {
            let timing = on_a_fresh_pair(context, trial, probe, |workers, name| {
                workers.prepare(side, name)?;
                workers.time(side, Block::of(CAPBENCH_OPERATIONS))
            })?;
            batches.get_mut(side).push(timing.elapsed.into());
        }
    }
    series(CAPBENCH_OPERATIONS, batches)
}

fn lmbench(context: &Context, trial: &mut Trial, probe: usize) -> Option<Series> {
    let (operations, batches) = on_a_fresh_pair(context, trial, probe, |workers, name| {
        let batch = lmbench_batch(workers, name)?;
        let batches = Sides::make(Side::Host, |side| lmbench_side(workers, side, batch))?;
        Ok((batch.operations, batches))
    })?;
    series(operations, batches)
}

fn lmbench_batch(workers: &mut impl Workers, probe: &str) -> Result<Block, Fault> {
    let Sides { host, fenced } = Sides::make(Side::Host, |side| {
        workers.prepare(side, probe)?;
        Rate::of(workers, side)
    })?;
    let operations = host.operations_in(LMBENCH_BATCH).min(fenced.operations_in(LMBENCH_BATCH));
    // lmbench never sleeps between batches, so waking up is no part of one.
    let lead_in = host.lead_in(workers.fenced_start_time());
    Ok(Block { lead_in, ..Block::of(operations) })
}

fn lmbench_side(workers: &mut impl Workers, side: Side, batch: Block) -> Result<Vec<Millis>, Fault> {
    workers.time(side, Block { at_least: LMBENCH_WARM_UP, ..batch })?;
    let mut times = Vec::new();
    for _ in 0..LMBENCH_BATCHES {
        times.push(workers.time(side, batch)?.elapsed.into());
    }
    Ok(times)
}

fn series(operations: u64, batches: Sides<Vec<Millis>>) -> Option<Series> {
    Some(Series {
        operations,
        host_median_ms: positive_median(&batches.host)?,
        fenced_median_ms: positive_median(&batches.fenced)?,
        host_ms: batches.host,
        fenced_ms: batches.fenced,
    })
}

fn positive_median(batches: &[Millis]) -> Option<Millis> {
    let median = stats::median(batches.iter().map(|batch| batch.0))?;
    (median > 0.0).then_some(Millis(median))
}
