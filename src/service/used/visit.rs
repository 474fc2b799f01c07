//! One instance from its start to its end, under the run's load.

use std::time::Duration;

use anyhow::Result;

use crate::Watch;
use crate::fence::hosting::venue::Venue;
use crate::fence::hosting::workload::Workload;
use crate::service::first_response::{self, Patience};
use crate::service::load::answer::Wrong;
use crate::service::load::generator::{Block, Generator};
use crate::service::load::transcript::{self, Answer};
use crate::service::options::Options;
use crate::service::protocol::client::run_until_admitted;

const NOTED_ANSWERS: usize = 8;
/// A count and not a time, so that every visit does the same unless the service is very slow.
const LOAD: (u64, Duration) = (64, Duration::from_secs(2));
const LONGEST_CLIENT: Duration = Duration::from_secs(600);

pub struct Visit {
    /// The time to its first good answer.
    pub start: Duration,
    /// To the requests that came next, one at a time.
    pub answers: Vec<Answer>,
    /// What went wrong under the load that followed, on all connections.
    pub error: Option<Wrong>,
}

/// The service has `limit` to start.
pub fn visit(
    venue: &Venue,
    options: &Options,
    workload: &Workload,
    limit: Duration,
    watch: &dyn Watch,
) -> Result<Visit> {
    let dialogue = &options.dialogue(workload.port);
    let (instance, start) = first_response::start(venue, dialogue, Patience { limit, usual: None }, watch)?;
    let mut visit = Visit { start, answers: Vec::new(), error: None };
    if options.generates() {
        for _ in 0..NOTED_ANSWERS {
            visit.answers.push(transcript::ask(&instance, &dialogue.load, watch)?);
        }
        let mut generator = Generator::new(&instance, dialogue, watch)?;
        generator.widen_to(options.connections)?;
        let (most_requests, time) = LOAD;
        generator.run(Block { most_requests, ..Block::lasting(time) }, &mut drop)?;
        visit.error = generator.tally.last_error;
    }
    if let Some(script) = &options.load_command {
        run_until_admitted(script, &instance, LONGEST_CLIENT)?;
    }
    instance.check_running()?;
    Ok(visit)
}
