//! Roughly how fast a worker runs a probe, which sizes its blocks.

use std::time::Duration;

use crate::fence::client::connection::Fault;
use crate::fence::client::pair::{Side, WorkerPair};
use crate::fence::wire::message::Block;

/// Most rounds of blocks this short fall between two timer ticks, even at 1,000 Hz in a guest, so a median is of
/// undisturbed ones. Longer blocks find the same effects, with wider intervals.
const BLOCK: Duration = Duration::from_micros(80);
/// A clock that is slower to read than this makes a system call. In a young gVisor that takes tens of µs.
const SLOW_READING: Duration = Duration::from_nanos(400);
/// With such a clock, a block is this many readings long, up to a limit. The reading that ends a block finds the kernel
/// cold and costs about five, which is then half of the default margin.
const READINGS_PER_BLOCK: u32 = 1000;
const LONGEST_BLOCK: Duration = Duration::from_millis(25);
/// A block that only finds the pace may be this many times shorter than one that is timed.
const ROUGHNESS: u32 = 5;
/// Untimed work before a block, so that the block does not time the worker's waking up.
const SHORTEST_LEAD_IN: Duration = Duration::from_micros(20);
const LONGEST_LEAD_IN: Duration = Duration::from_millis(1);
/// An operation this long is too dear to try three times.
const DEAR: Duration = Duration::from_millis(500);
/// More than any real clock needs to tick; only a far worker's lie gets here.
const MOST_OPERATIONS: u64 = 1 << 32;

/// The shortest block that both workers' clocks can time. They were read as the workers started, when gVisor's is
/// at its slowest.
pub fn shortest_block(pair: &WorkerPair) -> Duration {
    let [host, fenced] = Side::BOTH.map(|side| pair.worker(side).ready.clock_reading);
    block_for(host.max(fenced))
}

fn block_for(reading: Duration) -> Duration {
    if reading > SLOW_READING { reading.saturating_mul(READINGS_PER_BLOCK).min(LONGEST_BLOCK) } else { BLOCK }
}

#[derive(Clone, Copy)]
pub struct Rate {
    pub nanos_each: f64,
    /// The worker runs whole multiples of this many operations.
    cycle: u64,
}

impl Rate {
    /// The best of three blocks that are long enough to time.
    pub fn of(pair: &mut WorkerPair, side: Side) -> Result<Self, Fault> {
        let block = (shortest_block(pair) / ROUGHNESS).max(BLOCK);
        let (mut operations, mut cycle, mut long_enough) = (1, None, Vec::new());
        while long_enough.len() < 3 && operations < MOST_OPERATIONS {
            let timing = pair.time(side, Block::of(operations))?;
            cycle.get_or_insert(timing.operations.min(MOST_OPERATIONS));
            if timing.elapsed < block {
                operations *= 4;
                long_enough.clear();
                continue;
            }
            long_enough.push(timing.nanos_each());
            if timing.elapsed >= DEAR {
                break;
            }
        }
        let best = long_enough.into_iter().reduce(f64::min).zip(cycle);
        let (nanos_each, cycle) = best.ok_or_else(|| Fault::Broken("the worker's clock stands still".to_owned()))?;
        Ok(Self { nanos_each, cycle })
    }

    /// How many operations fill `time`. At least one cycle.
    pub fn operations_in(self, time: Duration) -> u64 {
        ((time.as_nanos() as f64 / self.nanos_each).round() as u64)
            .clamp(1, MOST_OPERATIONS)
            .next_multiple_of(self.cycle)
    }

    /// A fence that is slow to start, such as gVisor, also leaves the caches cold after its turn, and has time to spare.
    /// An operation that fills a block gets none: it dwarfs the waking up, and a spare one would double the cost.
    pub fn lead_in(self, start_cost: Duration) -> Duration {
        let lead_in = (start_cost / 250).clamp(SHORTEST_LEAD_IN, LONGEST_LEAD_IN);
        if self.operations_in(BLOCK) > 1 { lead_in } else { Duration::ZERO }
    }

    /// With its lead-in.
    pub fn time_for(self, block: Block) -> Duration {
        let untimed = if block.lead_in.is_zero() { 0 } else { self.operations_in(block.lead_in) };
        Duration::from_nanos(((untimed + block.operations) as f64 * self.nanos_each) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_slow_clock_lengthens_a_block() {
        let micros = [30, 400, 1000, 40_000, u64::MAX].map(|nanos| block_for(Duration::from_nanos(nanos)).as_micros());
        assert_eq!(micros, [80, 80, 1000, 25_000, 25_000]);
    }

    #[test]
    fn a_block_is_sized_in_whole_cycles_and_a_slow_operation_gets_no_lead_in() {
        let sized = |nanos_each, cycle| {
            let pace = Rate { nanos_each, cycle };
            let block = Block { lead_in: pace.lead_in(Duration::ZERO), ..Block::of(pace.operations_in(BLOCK)) };
            (block.operations, pace.time_for(block).as_micros())
        };
        assert_eq!(sized(1000.0, 1), (80, 100));
        assert_eq!(sized(20_000.0, 32), (32, 1280));
        assert_eq!(sized(2_000_000.0, 1), (1, 2000));
        assert_eq!(Rate { nanos_each: 1000.0, cycle: 1 }.lead_in(Duration::from_secs(1)), LONGEST_LEAD_IN);
    }
}
