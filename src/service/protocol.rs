//! What is done with one pair of running instances. The two take turns in a shuffled order, so that drift cancels.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::time::ClockId;

use super::load::generator::{Block, Dialogue, Done, Generator, Hung, Tally};
use super::placement::Placement;
use crate::Watch;
use crate::fence::hosting::instance::Instance;
use crate::record::{InstanceFigures, Nanos, ServiceSample};
use crate::sampling::histogram::Histogram;
use crate::sampling::stats;
use crate::sys::wait::GaveUp;

/// The two sides, as places in an array.
pub const BASELINE: usize = 0;
pub const FENCED: usize = 1;

// The shares of a sample's time, for both sides together.
const WARMING: f64 = 0.12;
const LATENCY: f64 = 0.28;
const SATURATION: f64 = 0.24;
const TAIL: f64 = 0.36;

const SATURATION_ROUNDS: u32 = 4;
const TAIL_ROUNDS: u32 = 2;
const FEWEST_LATENCY_ROUNDS: usize = 3;
const MOST_LATENCY_CONNECTIONS: u64 = 4000;
/// A block of latency is short, so that both sides meet the same machine.
const LATENCY_BLOCK: Duration = Duration::from_micros(200);
/// It still has this many requests, for a median that passes over the cold first one, unless they are very slow.
const USUAL_REQUESTS: f64 = 5.0;
const LONGEST_LATENCY_BLOCK: Duration = Duration::from_millis(25);
/// Under full load, each connection is answered at least this often in a block.
const FEWEST_ANSWERS: f64 = 3.0;
/// A CPU that is busy for this share of the time is full.
const FULL: f64 = 0.95;
/// Past this share of errors there is no point in going on.
const HOPELESS: f64 = 0.05;
/// A database may accept connections for this long before it lets a client in.
const TIME_TO_ADMIT: Duration = Duration::from_secs(5);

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
    pub placement: &'a Placement,
    pub watch: &'a dyn Watch,
}

/// What the pairs of one fence add up to, beside their samples.
#[derive(Default)]
pub struct Totals {
    pub tallies: [Tally; 2],
    /// The rate of the tail, which the first pair settles.
    pub rate: Option<f64>,
    /// Of each pair that could keep up with that rate.
    pub tails: Vec<[Histogram; 2]>,
    /// The pairs in which the generator was the limit.
    pub limited_pairs: usize,
}

/// An error, and the side that it came from.
#[derive(Debug, thiserror::Error)]
#[error("{error:#}")]
pub struct OnSide {
    pub side: usize,
    pub error: anyhow::Error,
}

pub fn shuffled() -> [usize; 2] {
    if fastrand::bool() { [BASELINE, FENCED] } else { [FENCED, BASELINE] }
}

/// Does `work` for each side in a shuffled order.
pub fn in_turn<T>(mut work: impl FnMut(usize) -> Result<T>) -> Result<[T; 2]> {
    let [first, second] = shuffled();
    let mut on = |side| work(side).map_err(|error| anyhow::Error::new(OnSide { side, error }));
    let (of_the_first, of_the_second) = (on(first)?, on(second)?);
    Ok(if first == BASELINE { [of_the_first, of_the_second] } else { [of_the_second, of_the_first] })
}

impl Protocol<'_> {
    /// Fills in `sample`. A client may take `longest_client` for one run.
    pub fn load(
        &self,
        pair: &[Instance; 2],
        sample: &mut ServiceSample,
        totals: &mut Totals,
        longest_client: Duration,
    ) -> Result<()> {
        in_turn(|side| Ok(pair[side].confine(self.placement.service())?))?;
        if let Some(script) = self.client {
            self.time_the_client(script, pair, sample, longest_client)?;
        }
        if self.generates {
            let mut loaded = Loaded { protocol: self, pair, totals };
            let warm_rates = self.placement.on(self.placement.generator(), || loaded.warm_up())?;
            in_turn(|side| Ok(pair[side].confine(&[self.placement.shared()])?))?;
            self.placement.on(self.placement.shared(), || loaded.latency(sample))?;
            in_turn(|side| Ok(pair[side].confine(self.placement.service())?))?;
            self.placement.on(self.placement.generator(), || loaded.under_load(sample, warm_rates))?;
        }
        Ok(())
    }

    fn time_the_client(
        &self,
        script: &str,
        pair: &[Instance; 2],
        sample: &mut ServiceSample,
        limit: Duration,
    ) -> Result<()> {
        in_turn(|side| self.run_until_admitted(script, &pair[side], limit))?;
        let used_before = pair.each_ref().map(Instance::processor_time);
        let began = Instant::now();
        let mut rounds = Vec::new();
        while rounds.is_empty() || began.elapsed() < self.time {
            rounds.push(in_turn(|side| Ok(nanos(pair[side].run_client(script, limit)?)))?);
        }
        sample.client_log_ratio = median_log_ratio(&rounds);
        for side in [BASELINE, FENCED] {
            let used = pair[side].processor_time().saturating_sub(used_before[side]);
            let figures = figures_of(sample, side);
            figures.client_ns = stats::median(rounds.iter().map(|round| round[side])).map(Nanos);
            figures.cpu_ns = Some(Nanos(nanos(used) / rounds.len() as f64));
        }
        Ok(())
    }

    fn run_until_admitted(&self, script: &str, instance: &Instance, limit: Duration) -> Result<Duration> {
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

    fn each_block(&self, share: f64, rounds: u32) -> Duration {
        self.time.mul_f64(share) / (2 * rounds)
    }
}

/// A pair under the generator's load.
struct Loaded<'a, 'b> {
    protocol: &'a Protocol<'a>,
    pair: &'a [Instance<'b>; 2],
    totals: &'a mut Totals,
}

impl<'a> Loaded<'a, '_> {
    /// Returns each side's requests a second.
    fn warm_up(&mut self) -> Result<[f64; 2]> {
        let mut generators = self.generators(self.protocol.connections)?;
        let block = Block::lasting(self.protocol.each_block(WARMING, 1));
        let done = self.round(&mut generators, block, &mut |_, _| {})?;
        Ok(done.map(|done| done.timely_answers as f64 / done.timely_span.as_secs_f64()))
    }

    fn latency(&mut self, sample: &mut ServiceSample) -> Result<()> {
        let mut generators = self.generators(1)?;
        let began = Instant::now();
        self.round(&mut generators, Block::of(1), &mut |_, _| {})?;
        let [baseline, fenced] = self.median_times(&mut generators, 3)?;
        let fitting = |time: Duration| nanos(time) / baseline.max(fenced);
        let requests = fitting(LATENCY_BLOCK).max(USUAL_REQUESTS).min(fitting(LONGEST_LATENCY_BLOCK)).max(1.0) as u64;

        let mut rounds = Vec::new();
        while rounds.len() < FEWEST_LATENCY_ROUNDS
            || (began.elapsed() < self.protocol.time.mul_f64(LATENCY)
                && generators.iter().all(|generator| generator.connections_made < MOST_LATENCY_CONNECTIONS))
        {
            rounds.push(self.median_times(&mut generators, requests)?);
        }
        rounds.retain(|round| round.iter().all(|time| time.is_finite()));
        sample.latency_log_ratio = median_log_ratio(&rounds);
        for side in [BASELINE, FENCED] {
            figures_of(sample, side).latency_ns = stats::median(rounds.iter().map(|round| round[side])).map(Nanos);
        }
        Ok(())
    }

    /// One round. A side that gave no good answer has no finite time.
    fn median_times(&mut self, generators: &mut [Generator; 2], requests: u64) -> Result<[f64; 2]> {
        let mut times = [(); 2].map(|()| Vec::with_capacity(requests as usize));
        self.round(generators, Block::of(requests), &mut |side, time| times[side].push(nanos(time)))?;
        Ok(times.map(|times| stats::median(times).unwrap_or(f64::INFINITY)))
    }

    fn under_load(&mut self, sample: &mut ServiceSample, [baseline, fenced]: [f64; 2]) -> Result<()> {
        let protocol = self.protocol;
        let mut generators = self.generators(protocol.connections)?;
        let answers_wanted = FEWEST_ANSWERS * protocol.connections as f64;
        let needed = Duration::try_from_secs_f64(answers_wanted / baseline.min(fenced)).unwrap_or_default();
        let planned = protocol.each_block(SATURATION, SATURATION_ROUNDS);
        // A slow service gets fewer and longer blocks.
        let rounds =
            (f64::from(SATURATION_ROUNDS) * planned.div_duration_f64(needed)).clamp(1.0, SATURATION_ROUNDS.into());
        let block = Block::lasting(planned.max(needed.min(protocol.time)));
        let sustained = self.saturate(&mut generators, sample, block, rounds as u32)?;

        let rate = *self.totals.rate.get_or_insert(protocol.rate.unwrap_or(two_digits(sustained / 2.0)));
        // A side that falls behind for good would show a queue that is as long as the block. One slow pair may be a stall.
        if protocol.rate.is_some() && rate > 2.0 * sustained {
            return Ok(());
        }
        let block = Block { rate: Some(rate), ..Block::lasting(protocol.each_block(TAIL, TAIL_ROUNDS)) };
        let mut tails = [Histogram::default(), Histogram::default()];
        for _ in 0..TAIL_ROUNDS {
            self.round(&mut generators, block, &mut |side, time| tails[side].add(time))?;
        }
        self.totals.tails.push(tails);
        Ok(())
    }

    /// Returns the requests a second of the slower side.
    fn saturate(
        &mut self,
        generators: &mut [Generator; 2],
        sample: &mut ServiceSample,
        block: Block,
        rounds: u32,
    ) -> Result<f64> {
        let used_before = self.pair.each_ref().map(Instance::processor_time);
        let mut efforts = [Effort::default(); 2];
        for _ in 0..rounds {
            in_turn(|side| {
                let (began, busy_before) = (Instant::now(), thread_time()?);
                let done = self.play(&mut generators[side], side, block, &mut drop)?;
                efforts[side].add(done, began.elapsed(), thread_time()? - busy_before);
                Ok(())
            })?;
        }
        let placement = self.protocol.placement;
        let mut is_limited = placement.has_one_cpu();
        let mut sustained = f64::INFINITY;
        for (side, effort) in efforts.into_iter().enumerate() {
            let used = self.pair[side].processor_time().saturating_sub(used_before[side]);
            let generators_share = (effort.busy + effort.done.fetching).div_duration_f64(effort.elapsed);
            let services_share = used.div_duration_f64(effort.elapsed) / placement.service().len() as f64;
            is_limited |= generators_share >= FULL && generators_share > services_share;

            let each = |time| Some(Nanos(nanos(time) / effort.done.answers as f64)).filter(|each| each.0.is_normal());
            let rps = effort.done.timely_answers as f64 / effort.done.timely_span.as_secs_f64();
            let figures = figures_of(sample, side);
            figures.cpu_ns = each(used);
            figures.generator_cpu_ns = each(effort.busy);
            figures.rps = Some(rps).filter(|rps| rps.is_normal());
            sustained = sustained.min(figures.rps.unwrap_or(1.0));
        }
        self.totals.limited_pairs += usize::from(is_limited);
        Ok(sustained)
    }

    fn generators(&mut self, connections: usize) -> Result<[Generator<'a>; 2]> {
        let (protocol, pair) = (self.protocol, self.pair);
        in_turn(|side| {
            let mut generator = Generator::new(&pair[side], &protocol.dialogue, protocol.watch)?;
            generator.widen_to(connections).map_err(|error| match error.downcast::<Hung>() {
                Ok(hung) => pair[side].failure(&format!("{hung} on a further connection; try --connections 1")).into(),
                Err(error) => error,
            })?;
            Ok(generator)
        })
    }

    fn round(
        &mut self,
        generators: &mut [Generator; 2],
        block: Block,
        on_answer: &mut dyn FnMut(usize, Duration),
    ) -> Result<[Done; 2]> {
        in_turn(|side| self.play(&mut generators[side], side, block, &mut |time| on_answer(side, time)))
    }

    fn play(
        &mut self,
        generator: &mut Generator,
        side: usize,
        block: Block,
        on_answer: &mut dyn FnMut(Duration),
    ) -> Result<Done> {
        anyhow::ensure!(!self.protocol.watch.stop_requested(), GaveUp::Interrupted);
        let outcome = generator.run(block, on_answer);
        let tally = &mut self.totals.tallies[side];
        let has_new_errors = generator.tally.errors > 0;
        tally.add(&std::mem::take(&mut generator.tally));
        if has_new_errors {
            self.pair[side].check_running()?;
            if let Some(complaint) = too_many_errors(tally, HOPELESS) {
                bail!(self.pair[side].failure(&complaint));
            }
        }
        outcome.map_err(|error| match error.downcast::<Hung>() {
            Ok(hung) => self.pair[side].failure(&format!("the service hung under load: {hung}")).into(),
            Err(error) => error,
        })
    }
}

/// What the generator did for one side under full load.
#[derive(Clone, Copy, Default)]
struct Effort {
    done: Done,
    elapsed: Duration,
    busy: Duration,
}

impl Effort {
    fn add(&mut self, done: Done, elapsed: Duration, busy: Duration) {
        self.done.answers += done.answers;
        self.done.timely_answers += done.timely_answers;
        self.done.timely_span += done.timely_span;
        self.done.fetching += done.fetching;
        self.elapsed += elapsed;
        self.busy += busy;
    }
}

pub fn too_many_errors(tally: &Tally, share: f64) -> Option<String> {
    let wrong = tally.last_error.as_ref().filter(|_| tally.errors as f64 > share * tally.requests as f64)?;
    Some(format!("{} of {} requests went wrong: {wrong}", tally.errors, tally.requests))
}

pub fn figures_of(sample: &mut ServiceSample, side: usize) -> &mut InstanceFigures {
    if side == BASELINE { &mut sample.baseline } else { &mut sample.fenced }
}

fn median_log_ratio(rounds: &[[f64; 2]]) -> Option<f64> {
    stats::median(rounds.iter().map(|[baseline, fenced]| (fenced / baseline).ln()))
}

fn nanos(time: Duration) -> f64 {
    time.as_nanos() as f64
}

fn thread_time() -> nix::Result<Duration> {
    Ok(ClockId::CLOCK_THREAD_CPUTIME_ID.now()?.into())
}

/// A rate that reads well, and that the next run is likely to choose too.
fn two_digits(rate: f64) -> f64 {
    let unit = 10f64.powf(rate.log10().floor() - 1.0);
    (rate / unit).round() * unit
}
