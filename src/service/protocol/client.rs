//! A pair under the user's own client, whose runs are timed as a whole.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::plan::{Protocol, Totals};
use super::sides::{BASELINE, FENCED, figures_of, in_turn, median_log_ratio, nanos};
use crate::fence::hosting::instance::Instance;
use crate::record::{Nanos, ServiceSample};
use crate::sampling::stats;
use crate::sys::wait::GaveUp;

/// A database may accept connections for this long before it lets a client in.
const TIME_TO_ADMIT: Duration = Duration::from_secs(5);

/// One run may take `limit`.
pub fn time_the_client(
    protocol: &Protocol,
    script: &str,
    pair: &[Instance; 2],
    sample: &mut ServiceSample,
    totals: &mut Totals,
    limit: Duration,
) -> Result<()> {
    in_turn(|side| Ok(pair[side].confine(protocol.placement.service())?))?;
    in_turn(|side| run_until_admitted(script, &pair[side], limit))?;
    let used_before = pair.each_ref().map(Instance::processor_time);
    let began = Instant::now();
    let mut rounds = Vec::new();
    while rounds.is_empty() || began.elapsed() < protocol.time {
        rounds.push(in_turn(|side| Ok(nanos(pair[side].run_client(script, limit)?)))?);
    }
    sample.client_log_ratio = median_log_ratio(&rounds);
    for side in [BASELINE, FENCED] {
        let used = pair[side].processor_time().saturating_sub(used_before[side]);
        totals.hides_time |= pair[side].disowns_children() && !protocol.generates;
        let figures = figures_of(sample, side);
        figures.client_ns = stats::median(rounds.iter().map(|round| round[side])).map(Nanos);
        figures.cpu_ns = Some(Nanos(nanos(used) / rounds.len() as f64));
    }
    Ok(())
}

pub fn run_until_admitted(script: &str, instance: &Instance, limit: Duration) -> Result<Duration> {
    let began = Instant::now();
    loop {
        match instance.run_client(script, limit) {
            Err(error) if GaveUp::behind(&error).is_none() && began.elapsed() < TIME_TO_ADMIT => {
                instance.check_running()?;
                std::thread::sleep(TIME_TO_ADMIT / 50);
            }
            outcome => return outcome.context("the client did not finish"),
        }
    }
}
