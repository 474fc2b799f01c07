//! How long a worker may take to answer.

use std::time::{Duration, Instant};

use crate::fence::backend::job::Job;
use crate::sampling::schedule::Turn;

/// A worker that is silent for this long has hung, unless its work runs long.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const SHORTEST_HANG: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct Timeouts {
    reply: Duration,
    work: Duration,
    shortest_hang: Duration,
    deadline: Option<Instant>,
}

impl Timeouts {
    /// For work that follows no schedule. A published protocol's batch is as long as it is, even in an emulator.
    pub const UNSCHEDULED: Self =
        Self { reply: LONGEST_SILENCE, work: Duration::from_secs(1800), shortest_hang: SHORTEST_HANG, deadline: None };

    pub fn for_turn(turn: Turn, job: &Job) -> Self {
        let reply = turn.longest_wait.min(LONGEST_SILENCE);
        Self {
            reply,
            work: if job.runs_long { turn.longest_wait } else { reply },
            shortest_hang: SHORTEST_HANG + 4 * turn.last_sample,
            deadline: turn.deadline,
        }
    }

    /// A shorter silence only means that the time ran out.
    pub fn is_hang(self, silence: Duration) -> bool {
        silence >= self.shortest_hang
    }

    pub(super) fn for_reply(self) -> Duration {
        self.reply.min(self.time_left())
    }

    pub(super) fn for_work(self) -> Duration {
        self.work.min(self.time_left())
    }

    fn time_left(self) -> Duration {
        match self.deadline {
            Some(deadline) => deadline.saturating_duration_since(Instant::now()),
            None => Duration::MAX,
        }
    }
}
