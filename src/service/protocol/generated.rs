//! A pair under the generator's load: warming up, latency, full load, and then a fixed rate.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::plan::{Protocol, Totals, too_many_errors};
use super::sides::{BASELINE, FENCED, figures_of, in_turn, median_log_ratio, nanos};
use crate::fence::hosting::instance::Instance;
use crate::record::{Nanos, ServiceSample};
use crate::sampling::histogram::Histogram;
use crate::sampling::stats;
use crate::service::load::generator::{Block, Done, Generator, Hung};
use crate::sys::clock::thread_time;
use crate::sys::wait::GaveUp;

// The shares of a sample's time, for both sides together.
const WARMING: f64 = 0.1;
const LATENCY: f64 = 0.2;
const SATURATION: f64 = 0.38;
const TAIL: f64 = 0.32;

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
/// With fewer, filling and draining the connections is a part of the block that shows in the rate.
const ENOUGH_ANSWERS: f64 = 25.0;
/// Short blocks would slip between the stalls of a quota.
const QUOTA_PERIODS: u32 = 3;
const PAIRS_TO_SETTLE: usize = 5;
/// A rate that is this many times too high or too low is chosen again.
const FAR_OFF: f64 = 1.4;
/// A CPU that is busy for this share of the time is full.
const FULL: f64 = 0.95;
/// Past this share of errors there is no point in going on.
const HOPELESS: f64 = 0.05;

pub fn put_load_on(
    protocol: &Protocol,
    pair: &[Instance; 2],
    sample: &mut ServiceSample,
    totals: &mut Totals,
) -> Result<()> {
    let placement = protocol.placement;
    let confine = |cpus: &[usize]| in_turn(|side| Ok(pair[side].confine(cpus)?));
    let mut loaded = Loaded { protocol, pair, totals };
    confine(placement.service())?;
    let warm_rates = placement.on(placement.generator(), || loaded.warm_up())?;
    confine(&[placement.shared()])?;
    placement.on(placement.shared(), || loaded.latency(sample))?;
    confine(placement.service())?;
    placement.on(placement.generator(), || loaded.under_load(sample, warm_rates))
}

struct Loaded<'a, 'b> {
    protocol: &'a Protocol<'a>,
    pair: &'a [Instance<'b>; 2],
    totals: &'a mut Totals,
}

impl<'a> Loaded<'a, '_> {
    fn each_block(&self, share: f64, rounds: u32) -> Duration {
        self.protocol.time.mul_f64(share) / (2 * rounds)
    }

    fn shortest_block(&self) -> Duration {
        self.protocol.quota_period.unwrap_or_default() * QUOTA_PERIODS
    }

    /// Returns each side's requests a second.
    fn warm_up(&mut self) -> Result<[f64; 2]> {
        let mut generators = self.generators(self.protocol.connections)?;
        let block = Block::lasting(self.each_block(WARMING, 1));
        let done = self.round(&mut generators, block, &mut |_, _| {})?;
        Ok(done.map(|done| done.pace.per_second()))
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
        let time_for = |answers: f64| {
            let seconds = answers * protocol.connections as f64 / baseline.min(fenced);
            Duration::try_from_secs_f64(seconds).unwrap_or_default().min(protocol.time)
        };
        let wanted = time_for(ENOUGH_ANSWERS).min(protocol.time / 2);
        let needed = time_for(FEWEST_ANSWERS).max(wanted).max(self.shortest_block());
        // A slow service gets fewer and longer blocks.
        let all_blocks = self.each_block(SATURATION, 1);
        let rounds = (all_blocks.div_duration_f64(needed) as u32).clamp(1, SATURATION_ROUNDS);
        let block = Block::lasting(needed.max(all_blocks / rounds));
        let sustained = self.saturate(&mut generators, sample, block, rounds)?;

        let rate = self.settle_the_rate(sustained);
        // A side that falls behind for good would show a queue that is as long as the block. One slow pair may be a stall.
        if protocol.rate.is_some() && rate > 2.0 * sustained {
            return Ok(());
        }
        let block = Block {
            rate: Some(rate),
            is_apart: !protocol.placement.has_one_cpu(),
            ..Block::lasting(self.each_block(TAIL, TAIL_ROUNDS).max(self.shortest_block()))
        };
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
        let used_before = self.pair.each_ref().map(time_used);
        let connections_before = generators.each_ref().map(|generator| generator.connections_made);
        let mut efforts = [Effort::default(); 2];
        for _ in 0..rounds {
            in_turn(|side| {
                let (began, busy_before) = (Instant::now(), thread_time());
                let lead_in = self.spend_the_quota(&mut generators[side], side)?;
                let done = self.play(&mut generators[side], side, block, &mut drop)?;
                let done = Done { answers: done.answers + lead_in, ..done };
                // FreeBSD's clock of a thread can step back when the thread changes its CPU.
                efforts[side].add(done, began.elapsed(), thread_time().saturating_sub(busy_before));
                Ok(())
            })?;
        }
        let placement = self.protocol.placement;
        let mut is_limited = placement.has_one_cpu();
        let mut sustained = f64::INFINITY;
        for (side, effort) in efforts.into_iter().enumerate() {
            let used = time_used(&self.pair[side]).saturating_sub(used_before[side]);
            let generators_share = (effort.busy + effort.done.fetching).div_duration_f64(effort.elapsed);
            let services_share = used.div_duration_f64(effort.elapsed) / placement.service().len() as f64;
            is_limited |= generators_share >= FULL && generators_share > services_share;

            let each = |time| Some(Nanos(nanos(time) / effort.done.answers as f64)).filter(|each| each.0.is_normal());
            let rps = effort.done.pace.per_second();
            let figures = figures_of(sample, side);
            let closed_connections = generators[side].connections_made - connections_before[side];
            self.totals.hides_time |=
                closed_connections > effort.done.answers / 100 && self.pair[side].disowns_children();
            figures.cpu_ns = each(used);
            figures.generator_cpu_ns = each(effort.busy);
            figures.rps = Some(rps).filter(|rps| rps.is_normal());
            sustained = sustained.min(figures.rps.unwrap_or(1.0));
        }
        self.totals.limited_pairs += usize::from(is_limited);
        Ok(sustained)
    }

    /// A side saves up its quota while the other has its turn. Returns the answers that it took to spend that.
    fn spend_the_quota(&mut self, generator: &mut Generator, side: usize) -> Result<u64> {
        let Some(period) = self.protocol.quota_period else { return Ok(0) };
        Ok(self.play(generator, side, Block::lasting(period), &mut drop)?.answers)
    }

    /// One pair may have met a stall, so the first few can change the rate. The tails at the old one are then dropped.
    fn settle_the_rate(&mut self, sustained: f64) -> f64 {
        let totals = &mut *self.totals;
        totals.sustained.push(sustained);
        totals.rate_is_given = self.protocol.rate.is_some();
        let half = stats::median(totals.sustained.iter().copied()).unwrap_or(sustained) / 2.0;
        let wanted = self.protocol.rate.unwrap_or(two_digits(half));
        let is_far_off = |rate: &mut f64| (*rate / wanted).ln().abs() > FAR_OFF.ln();
        if (3..=PAIRS_TO_SETTLE).contains(&totals.sustained.len()) && totals.rate.take_if(is_far_off).is_some() {
            totals.tails.clear();
        }
        *totals.rate.get_or_insert(wanted)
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
        self.done.pace.answers += done.pace.answers;
        self.done.pace.span += done.pace.span;
        self.done.fetching += done.fetching;
        self.elapsed += elapsed;
        self.busy += busy;
    }
}

fn time_used(instance: &Instance) -> Duration {
    instance.processor_time() + instance.orphans_time()
}

/// A rate that reads well, and that the next run is likely to choose too.
fn two_digits(rate: f64) -> f64 {
    let unit = 10f64.powf(rate.log10().floor() - 1.0);
    (rate / unit).round() * unit
}
