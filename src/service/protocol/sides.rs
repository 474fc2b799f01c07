//! The two sides of a pair. They take turns in a shuffled order, so that drift cancels.

use std::time::Duration;

use anyhow::Result;

use crate::record::{InstanceFigures, ServiceSample};
use crate::sampling::stats;

/// The two sides, as places in an array.
pub const BASELINE: usize = 0;
pub const FENCED: usize = 1;

/// An error, and the side that it came from.
#[derive(Debug, thiserror::Error)]
#[error("{error:#}")]
pub struct OnSide {
    pub side: usize,
    pub error: anyhow::Error,
}

fn shuffled() -> [usize; 2] {
    if fastrand::bool() { [BASELINE, FENCED] } else { [FENCED, BASELINE] }
}

/// Does `work` for each side in a shuffled order.
pub fn in_turn<T>(mut work: impl FnMut(usize) -> Result<T>) -> Result<[T; 2]> {
    let [first, second] = shuffled();
    let mut on = |side| work(side).map_err(|error| anyhow::Error::new(OnSide { side, error }));
    let (of_the_first, of_the_second) = (on(first)?, on(second)?);
    Ok(if first == BASELINE { [of_the_first, of_the_second] } else { [of_the_second, of_the_first] })
}

pub fn figures_of(sample: &mut ServiceSample, side: usize) -> &mut InstanceFigures {
    if side == BASELINE { &mut sample.baseline } else { &mut sample.fenced }
}

pub fn median_log_ratio(rounds: &[[f64; 2]]) -> Option<f64> {
    stats::median(rounds.iter().map(|[baseline, fenced]| (fenced / baseline).ln()))
}

pub fn nanos(time: Duration) -> f64 {
    time.as_nanos() as f64
}
