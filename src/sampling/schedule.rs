//! Who gets the next sample, and when the sampling is over.

use std::time::{Duration, Instant};

use super::clock::Clock;
use super::stats::Estimate;
use crate::Watch;

/// Without a deadline, a subject gets this for each of its figures, or its part of the shared time if that is more.
const TIME_PER_FIGURE: Duration = Duration::from_secs(4);
/// Fewer samples than this have no interval.
pub const FEWEST_SAMPLES: usize = 2;
/// Every subject gets this many samples before any gets more.
const FIRST_SAMPLES: usize = 5;
/// Fewer samples than this can look precise by luck.
const FEWEST_PRECISE_SAMPLES: usize = 30;
/// Keeps the record small however long the run is.
pub const MOST_SAMPLES: usize = 1000;

/// Something to sample.
pub trait Subject {
    /// For the display of progress.
    fn name(&self) -> &str;

    fn wants_samples(&self) -> bool;

    /// How many it has.
    fn samples(&self) -> usize;

    /// How many figures each sample adds to.
    fn figures(&self) -> usize;

    /// It gets time in proportion to this.
    fn weight(&self) -> f64 {
        1.0
    }

    /// The log-ratios that it has so far.
    fn estimates(&self) -> Vec<Estimate>;

    /// Comes before each sample. Its time is not counted as the sample's, so slow work that is done once goes here.
    fn get_ready(&mut self);

    fn take_sample(&mut self, turn: Turn);
}

/// What a subject is told when its turn comes.
#[derive(Clone, Copy)]
pub struct Turn {
    pub deadline: Option<Instant>,
    /// How long it may wait for something that hangs, and still leave time for the other subjects.
    pub longest_wait: Duration,
    /// How long its last sample took.
    pub last_sample: Duration,
}

/// When sampling ends.
#[derive(Clone, Copy)]
pub struct Limits {
    /// A bound on the whole run.
    pub time: Option<Duration>,
    /// Each subject gets exactly this many samples, in place of an allowance of time.
    pub samples: Option<usize>,
    /// Without that bound, the subjects have at least this much to share.
    pub shared_time: Duration,
    /// A subject ends early once its intervals are narrow beside this margin.
    pub precise_within_pct: Option<f64>,
}

#[derive(Clone, Copy)]
pub struct Schedule<'a> {
    clock: &'a dyn Clock,
    limits: Limits,
    began: Instant,
    /// The end of this share of the run. A sample that has begun may pass it.
    deadline: Option<Instant>,
    /// The end of the whole run.
    last_moment: Option<Instant>,
}

/// The time that one subject has had.
#[derive(Clone, Copy, Default)]
struct Account {
    spent: Duration,
    last_sample: Duration,
    /// The shorter of the last two samples, so that one stall does not make the next look too dear to try.
    likely_sample: Duration,
    closed: bool,
}

impl Account {
    fn charge(&mut self, took: Duration) {
        self.likely_sample = if self.last_sample.is_zero() { took } else { took.min(self.last_sample) };
        self.last_sample = took;
        self.spent += took;
    }

    fn is_open_for(&self, subject: &impl Subject) -> bool {
        !self.closed && subject.wants_samples()
    }
}

impl<'a> Schedule<'a> {
    /// A schedule for a run that begins now.
    pub fn new(clock: &'a dyn Clock, limits: Limits) -> Self {
        let began = clock.now();
        let deadline = limits.time.and_then(|time| {
            let for_tidying_up = (time / 16).min(Duration::from_secs(1));
            began.checked_add(time.saturating_sub(for_tidying_up))
        });
        Self { clock, limits, began, deadline, last_moment: deadline }
    }

    pub fn deadline(self) -> Option<Instant> {
        self.deadline
    }

    /// The first of `parts` equal shares of the time that is left.
    pub fn share(self, parts: usize) -> Self {
        let began = self.clock.now();
        let deadline = self.time_left().map(|left| began + left / parts as u32);
        Self { began, deadline, ..self }
    }

    /// The subjects take turns, so that a change in the machine's speed touches all of them.
    pub fn run(self, watch: &dyn Watch, subjects: &mut [impl Subject]) {
        let count = subjects.len();
        let mut accounts = vec![Account::default(); count];
        while !watch.stop_requested() {
            let Some(next) = self.whose_turn(subjects, &accounts) else { break };
            watch.progress(subjects[next].name(), self.fraction_done(subjects, &accounts));

            let subject = &mut subjects[next];
            let account = &mut accounts[next];
            subject.get_ready();
            let began = self.clock.now();
            subject.take_sample(self.turn(account));
            account.charge(self.clock.now() - began);
            account.closed = self.has_had_enough(subject, account, count);
        }
    }

    /// One that lacks its first samples, or else the one that has had the least time.
    fn whose_turn(self, subjects: &[impl Subject], accounts: &[Account]) -> Option<usize> {
        let in_the_share = self.time_left().unwrap_or(Duration::MAX);
        let in_the_run = self.time_until(self.last_moment).unwrap_or(Duration::MAX);
        let can_go = |index: &usize| {
            let (subject, account) = (&subjects[*index], &accounts[*index]);
            // One that has no result yet may pass its share. Its first sample also calibrated, which can double it.
            let is_worth_a_try = subject.samples() < FEWEST_SAMPLES && account.likely_sample / 2 < in_the_run;
            account.is_open_for(subject) && (account.likely_sample < in_the_share || is_worth_a_try)
        };
        let served = |&index: &usize| {
            let subject = &subjects[index];
            (subject.samples().min(FIRST_SAMPLES), accounts[index].spent.div_f64(subject.weight()))
        };
        (0..subjects.len()).filter(can_go).min_by_key(served)
    }

    fn turn(self, account: &Account) -> Turn {
        let longest_wait = match self.time_until(self.last_moment) {
            Some(left) => (left / 2).max(2 * account.last_sample),
            None => Duration::MAX,
        };
        Turn { deadline: self.last_moment, longest_wait, last_sample: account.last_sample }
    }

    fn has_had_enough(self, subject: &impl Subject, account: &Account, subjects: usize) -> bool {
        if let Some(wanted) = self.limits.samples {
            return subject.samples() >= wanted;
        }
        let used_its_allowance = self.deadline.is_none()
            && account.spent >= self.allowance(subject, subjects)
            && subject.samples() >= FIRST_SAMPLES;
        let is_precise = self.limits.precise_within_pct.is_some_and(|margin_pct| is_precise(subject, margin_pct));
        used_its_allowance || is_precise || subject.samples() >= MOST_SAMPLES
    }

    /// The time that one of `subjects` gets when there is no deadline.
    fn allowance(self, subject: &impl Subject, subjects: usize) -> Duration {
        let for_its_figures = TIME_PER_FIGURE * subject.figures() as u32;
        for_its_figures.max(self.limits.shared_time / subjects as u32)
    }

    fn fraction_done(self, subjects: &[impl Subject], accounts: &[Account]) -> f64 {
        if let Some(deadline) = self.deadline {
            let elapsed = self.clock.now() - self.began;
            return elapsed.div_duration_f64(deadline - self.began);
        }
        let mut done = 0.0;
        for (subject, account) in subjects.iter().zip(accounts) {
            let used = match self.limits.samples {
                Some(wanted) => subject.samples() as f64 / wanted as f64,
                None => account.spent.div_duration_f64(self.allowance(subject, subjects.len())),
            };
            done += if account.is_open_for(subject) { used.min(1.0) } else { 1.0 };
        }
        done / subjects.len() as f64
    }

    fn time_left(self) -> Option<Duration> {
        self.time_until(self.deadline)
    }

    fn time_until(self, moment: Option<Instant>) -> Option<Duration> {
        moment.map(|moment| moment.saturating_duration_since(self.clock.now()))
    }
}

/// Every interval is well inside the margin, or small beside its own effect.
/// Width alone decides, since stopping on a verdict would bias it.
fn is_precise(subject: &impl Subject, margin_pct: f64) -> bool {
    let quarter_of_the_margin = margin_pct / 100.0 / 4.0;
    let is_narrow = |estimate: &Estimate| {
        let half_width = estimate.high - estimate.centre;
        half_width <= quarter_of_the_margin.max(estimate.centre.abs() / 40.0)
    };
    subject.samples() >= FEWEST_PRECISE_SAMPLES && subject.estimates().iter().all(is_narrow)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    struct ScriptedClock {
        start: Instant,
        elapsed: Cell<Duration>,
    }

    impl ScriptedClock {
        fn new() -> Self {
            Self { start: Instant::now(), elapsed: Cell::default() }
        }

        fn advance(&self, time: Duration) {
            self.elapsed.set(self.elapsed.get() + time);
        }
    }

    impl Clock for ScriptedClock {
        fn now(&self) -> Instant {
            self.start + self.elapsed.get()
        }
    }

    struct Scripted<'a> {
        clock: &'a ScriptedClock,
        set_up: Duration,
        /// What each sample takes, in turn. The last repeats.
        sample_millis: &'a [u64],
        hangs: bool,
        hung: bool,
        half_width: f64,
        samples: usize,
    }

    fn subject<'a>(clock: &'a ScriptedClock, sample_millis: &'a [u64]) -> Scripted<'a> {
        Scripted {
            clock,
            set_up: Duration::ZERO,
            sample_millis,
            hangs: false,
            hung: false,
            half_width: 1.0,
            samples: 0,
        }
    }

    impl Subject for Scripted<'_> {
        fn name(&self) -> &str {
            "scripted"
        }

        fn wants_samples(&self) -> bool {
            !self.hung
        }

        fn samples(&self) -> usize {
            self.samples
        }

        fn figures(&self) -> usize {
            1
        }

        fn estimates(&self) -> Vec<Estimate> {
            vec![Estimate { centre: 0.0, low: -self.half_width, high: self.half_width }]
        }

        fn get_ready(&mut self) {
            self.clock.advance(std::mem::take(&mut self.set_up));
        }

        fn take_sample(&mut self, turn: Turn) {
            if self.hangs {
                self.clock.advance(turn.longest_wait);
                self.hung = true;
                return;
            }
            let place = self.samples.min(self.sample_millis.len() - 1);
            self.clock.advance(Duration::from_millis(self.sample_millis[place]));
            self.samples += 1;
        }
    }

    const UNBOUNDED: Limits =
        Limits { time: None, samples: None, shared_time: Duration::ZERO, precise_within_pct: None };
    /// It leaves 15 s for samples.
    const BOUNDED: Limits = Limits { time: Some(Duration::from_secs(16)), ..UNBOUNDED };

    fn samples<const N: usize>(schedule: Schedule, mut subjects: [Scripted; N]) -> [usize; N] {
        schedule.run(&(), &mut subjects);
        subjects.map(|subject| subject.samples)
    }

    #[test]
    fn subjects_get_equal_time_and_the_deadline_is_used_but_not_passed() {
        let clock = ScriptedClock::new();
        let taken = samples(Schedule::new(&clock, BOUNDED), [subject(&clock, &[100]), subject(&clock, &[500])]);
        assert_eq!(taken, [74, 15]);
        assert_eq!(clock.elapsed.get(), Duration::from_millis(14_900));
    }

    #[test]
    fn a_dear_subject_gets_its_first_samples_before_a_cheap_one_gets_more() {
        let clock = ScriptedClock::new();
        let taken = samples(Schedule::new(&clock, BOUNDED), [subject(&clock, &[100]), subject(&clock, &[2800])]);
        assert_eq!(taken, [9, 5]);
    }

    #[test]
    fn neither_a_slow_set_up_nor_one_stall_ends_a_subject() {
        let clock = ScriptedClock::new();
        let slow_to_set_up = Scripted { set_up: Duration::from_secs(10), ..subject(&clock, &[1000]) };
        assert_eq!(samples(Schedule::new(&clock, BOUNDED), [slow_to_set_up]), [4]);
        assert_eq!(samples(Schedule::new(&clock, BOUNDED), [subject(&clock, &[1000, 10_000, 1000])]), [5]);
    }

    #[test]
    fn a_subject_that_hangs_leaves_half_of_the_time_to_the_others() {
        let clock = ScriptedClock::new();
        let hanging = Scripted { hangs: true, ..subject(&clock, &[]) };
        assert_eq!(samples(Schedule::new(&clock, BOUNDED), [hanging, subject(&clock, &[1000])]), [0, 7]);
    }

    #[test]
    fn a_slow_subject_may_pass_its_share_until_it_has_a_result() {
        let clock = ScriptedClock::new();
        let slow = || subject(&clock, &[4800, 2400]);
        assert_eq!(samples(Schedule::new(&clock, BOUNDED).share(2), [slow(), slow()]), [2, 2]);
    }

    #[test]
    fn a_fixed_number_of_samples_is_taken_however_long_or_precise_they_are() {
        let clock = ScriptedClock::new();
        let limits = Limits { samples: Some(40), precise_within_pct: Some(1.0), ..UNBOUNDED };
        let precise = Scripted { half_width: 0.0, ..subject(&clock, &[1]) };
        assert_eq!(samples(Schedule::new(&clock, limits), [precise, subject(&clock, &[60_000])]), [40, 40]);
    }

    #[test]
    fn a_share_is_of_the_time_that_is_left() {
        let clock = ScriptedClock::new();
        let schedule = Schedule::new(&clock, BOUNDED);
        clock.advance(Duration::from_secs(3));
        assert_eq!(schedule.share(3).deadline(), Some(clock.start + Duration::from_secs(7)));
    }

    #[test]
    fn without_a_deadline_a_subject_ends_by_allowance_precision_or_count() {
        let clock = ScriptedClock::new();
        let schedule = Schedule::new(&clock, Limits { precise_within_pct: Some(1.0), ..UNBOUNDED });
        let precise = Scripted { half_width: 0.002, ..subject(&clock, &[10]) };
        let nearly_precise = Scripted { half_width: 0.003, ..subject(&clock, &[10]) };
        let taken = samples(schedule, [precise, nearly_precise, subject(&clock, &[3000]), subject(&clock, &[1])]);
        assert_eq!(taken, [FEWEST_PRECISE_SAMPLES, 400, FIRST_SAMPLES, MOST_SAMPLES]);
    }
}
