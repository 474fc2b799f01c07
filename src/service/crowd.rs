//! `--instances`: many instances at once, and what the next one costs.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::first_response::{self, Patience};
use super::load::generator::Dialogue;
use crate::Watch;
use crate::fence::hosting::instance::Instance;
use crate::fence::hosting::venue::Venue;
use crate::record::{Bytes, Crowd, Millis};
use crate::sampling::stats::{self, Estimate};
use crate::sys::host;

const LONGEST_START: Duration = Duration::from_secs(60);
/// Each reading of the memory looks at every instance, so there are few of them.
const MOST_READINGS: usize = 10;
/// An instance may still be starting workers when it first answers.
const SETTLING: Duration = Duration::from_millis(100);

pub fn measure(venue: &Venue, dialogue: &Dialogue, count: usize, watch: &dyn Watch) -> Result<Crowd> {
    let mut instances = Vec::new();
    let outcome = gather(&mut instances, venue, dialogue, count, watch);
    instances.iter().for_each(Instance::dismiss);
    outcome.with_context(|| format!("with {} of {count} instances up", instances.len()))
}

fn gather<'a>(
    instances: &mut Vec<Instance<'a>>,
    venue: &'a Venue,
    dialogue: &Dialogue,
    count: usize,
    watch: &dyn Watch,
) -> Result<Crowd> {
    let step = (count - 1).div_ceil(MOST_READINGS);
    let mut starts = Vec::new();
    let mut additions = Vec::new();
    let mut last_reading = (0, Bytes(0));
    for number in 1..=count {
        watch.progress(&format!("{count} instances"), number as f64 / count as f64);
        let (instance, took) =
            first_response::start(venue, dialogue, Patience { limit: LONGEST_START, usual: None }, watch)?;
        instance.leave_idle();
        instances.push(instance);
        starts.push(Millis::from(took).0);
        if (number - 1) % step != 0 && number != count {
            continue;
        }
        std::thread::sleep(SETTLING);
        let total = Instance::memory(instances)?;
        let (number_before, total_before) = std::mem::replace(&mut last_reading, (number, total));
        if number > 1 {
            let each = (total.0 as f64 - total_before.0 as f64) / (number - number_before) as f64;
            additions.push(each);
            check_room(total.0 as f64 + each * (count - number) as f64)?;
        }
    }
    instances.iter().try_for_each(Instance::check_running)?;

    let all_answered = stats::mean(&starts).context("too few instances")?;
    let [all_answered_ms, low, high] = ends(all_answered).map(|each| Millis(each * count as f64));
    let next = stats::mean(&additions).context("too few instances")?;
    let [next_bytes, fewest, most] = ends(next).map(|bytes| Bytes(bytes.round() as u64));
    Ok(Crowd {
        count,
        all_answered_ms,
        all_answered_ci95_ms: [low, high],
        total_bytes: last_reading.1,
        next_bytes,
        next_ci95_bytes: [fewest, most],
    })
}

fn ends(Estimate { centre, low, high }: Estimate) -> [f64; 3] {
    [centre, low, high].map(|value| value.max(0.0))
}

fn check_room(expected_bytes: f64) -> Result<()> {
    let fits = host::memory().is_none_or(|Bytes(installed)| expected_bytes <= installed as f64 / 2.0);
    ensure!(fits, "they would take {:.1} GB, which is over half of this machine's memory", expected_bytes / 1e9);
    Ok(())
}
