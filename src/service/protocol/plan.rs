//! What every pair of a run does, and what a fence's pairs add up to.

use std::time::Duration;

use crate::Watch;
use crate::sampling::histogram::Histogram;
use crate::service::load::generator::{Dialogue, Tally};
use crate::service::placement::Placement;

/// What every sample of a run does.
pub struct Protocol<'a> {
    /// By which an instance is known to be ready, and the load itself if `generates`.
    pub dialogue: Dialogue,
    pub generates: bool,
    pub client: Option<&'a str>,
    pub connections: usize,
    pub rate: Option<f64>,
    /// About how long one pair is loaded.
    pub time: Duration,
    /// The period of a CPU quota on either side.
    pub quota_period: Option<Duration>,
    pub placement: &'a Placement,
    pub watch: &'a dyn Watch,
}

/// What the pairs of one fence add up to, beside their samples.
#[derive(Default)]
pub struct Totals {
    pub tallies: [Tally; 2],
    /// The rate of the tail.
    pub rate: Option<f64>,
    /// The user gave that rate.
    pub rate_is_given: bool,
    /// The requests a second of the slower side, in each pair.
    pub sustained: Vec<f64>,
    /// The service's processor time is not all to be seen.
    pub hides_time: bool,
    /// Of each pair that could keep up with that rate.
    pub tails: Vec<[Histogram; 2]>,
    /// The pairs in which the generator was the limit.
    pub limited_pairs: usize,
}

pub fn too_many_errors(tally: &Tally, share: f64) -> Option<String> {
    let wrong = tally.last_error.as_ref().filter(|_| tally.errors as f64 > share * tally.requests as f64)?;
    Some(format!("{} of {} requests went wrong: {wrong}", tally.errors, tally.requests))
}
