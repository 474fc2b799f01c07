//! Who gets the next pair, and when the run is over.

use std::time::{Duration, Instant};

use crate::fence::backend::fence::Context;
use crate::fence::measure::paired;
use crate::fence::measure::selection::Selection;
use crate::fence::measure::trial::Trial;
use crate::fence::options::Options;

const DEFAULT_TIME: Duration = Duration::from_secs(29);
/// Without a bound, each fence gets up to this for each probe, or its share of the default time if that is more.
const UNBOUNDED_TIME_PER_PROBE: Duration = Duration::from_secs(4);
/// Every fence gets this many pairs before any gets more.
const FIRST_PAIRS: usize = 5;
/// Fewer pairs than this can look precise by luck.
const FEWEST_PRECISE_PAIRS: usize = 30;
/// Keeps the record small however long the run is.
const MOST_PAIRS: usize = 1000;
/// Enough rounds for a steady median. Each pair has a lasting offset of its own, so more would be better spent on pairs.
const SHORTEST_SAMPLE: Duration = Duration::from_millis(4);
/// A worker that is silent for this long has hung, unless it is running the user's command.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

/// How long a worker may take to answer.
#[derive(Clone, Copy)]
pub struct Timeouts {
    reply: Duration,
    work: Duration,
    deadline: Option<Instant>,
}

impl Timeouts {
    /// A published batch is as long as it is, even in an emulator.
    pub const PUBLISHED: Self = Self { reply: LONGEST_SILENCE, work: Duration::from_secs(1800), deadline: None };

    pub fn for_reply(self) -> Duration {
        self.bounded(self.reply)
    }

    pub fn for_work(self) -> Duration {
        self.bounded(self.work)
    }

    fn bounded(self, wait: Duration) -> Duration {
        self.deadline.map_or(wait, |deadline| wait.min(deadline.saturating_duration_since(Instant::now())))
    }
}

#[derive(Clone, Copy)]
pub struct Schedule {
    began: Instant,
    deadline: Option<Instant>,
    /// Stop early once the intervals are narrow. Width alone decides, since stopping on a verdict would bias it.
    until_precise: bool,
}

impl Schedule {
    pub fn new(options: &Options, selection: &Selection, began: Instant) -> Self {
        let time = options.time.or(selection.is_small().then_some(DEFAULT_TIME));
        // The rest is for taking the last fence down and writing the record.
        let usable = time.map(|time| time - (time / 16).min(Duration::from_secs(1)));
        Self { began, deadline: usable.and_then(|time| began.checked_add(time)), until_precise: options.time.is_none() }
    }

    pub fn deadline(self) -> Option<Instant> {
        self.deadline
    }

    /// The first of `parts` equal shares of the time that is left.
    pub fn share(self, parts: usize) -> Self {
        let began = Instant::now();
        Self { began, deadline: self.time_left().map(|left| began + left / parts as u32), ..self }
    }

    /// Fences take turns, so that a change in the machine's mood touches all of them, `control` included.
    pub fn run(self, context: &Context, trials: &mut [Trial]) {
        let count = trials.len() as u32;
        // The other half is for the layers.
        let shared = if context.options.explain { DEFAULT_TIME / 2 } else { DEFAULT_TIME };
        let allowance = |trial: &Trial| (UNBOUNDED_TIME_PER_PROBE * trial.lanes.len() as u32).max(shared / count);
        while !context.watch.stop_requested() {
            let fraction = match self.deadline {
                Some(deadline) => self.began.elapsed().div_duration_f64(deadline - self.began),
                None => {
                    let done =
                        |t: &Trial| if t.is_open() { t.spent.div_duration_f64(allowance(t)).min(1.0) } else { 1.0 };
                    trials.iter().map(done).sum::<f64>() / f64::from(count)
                }
            };
            let waiting = trials.iter_mut().filter(|trial| trial.is_open() && self.has_room_for(trial));
            let Some(trial) = waiting.min_by_key(|trial| (trial.pairs().min(FIRST_PAIRS), trial.spent)) else { break };
            context.watch.progress(&trial.stack.name, fraction);
            trial.with_pair(context, self.patience(context, trial), |pair, trial| {
                // Where pairs are dear, each is worth timing for longer.
                let time = (trial.start_cost() / trial.lanes.len() as u32).max(SHORTEST_SAMPLE);
                let (quota, mut order) = (trial.throttle(), (0..trial.lanes.len()).collect::<Vec<_>>());
                fastrand::shuffle(&mut order);
                let mut sample = |lane| trial.in_lane(lane, |lane| paired::sample(pair, lane, time, quota)).map(drop);
                order.into_iter().try_for_each(&mut sample)
            });
            let spent = self.deadline.is_none() && trial.spent >= allowance(trial) && trial.pairs() >= FIRST_PAIRS;
            let precise = self.until_precise && is_precise(trial, context.options.margin_pct);
            trial.finished |= spent || precise || trial.pairs() >= MOST_PAIRS;
        }
    }

    fn time_left(self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    fn has_room_for(self, trial: &Trial) -> bool {
        self.time_left().is_none_or(|left| trial.likely_pair < left)
    }

    fn patience(self, context: &Context, trial: &Trial) -> Timeouts {
        // A worker that hangs may take half of the time that is left, so that the others keep the rest.
        let share = self.time_left().map_or(Duration::MAX, |left| (left / 2).max(2 * trial.last_pair));
        let reply = share.min(LONGEST_SILENCE);
        Timeouts { reply, work: if context.times_a_command() { share } else { reply }, deadline: self.deadline }
    }
}

/// Every interval is well inside the margin, or small beside its own effect.
fn is_precise(trial: &Trial, margin_pct: f64) -> bool {
    trial.pairs() >= FEWEST_PRECISE_PAIRS
        && trial
            .lanes
            .iter()
            .filter_map(|lane| lane.estimate())
            .all(|estimate| estimate.high - estimate.centre <= (margin_pct / 400.0).max(estimate.centre.abs() / 40.0))
}
