//! Roughly how fast a worker runs a probe, which sizes its blocks.

use std::time::Duration;

use super::workers::Workers;
use crate::fence::client::{Fault, Side};
use crate::fence::wire::Block;

/// Most rounds of blocks this short fall between two timer ticks, even at 1,000 Hz in a guest, so a median is of
/// undisturbed ones. Longer blocks find the same effects, with wider intervals.
const BLOCK: Duration = Duration::from_micros(80);
/// A clock that is slower to read than this makes a system call. In a young gVisor that takes tens of µs.
const SLOW_READING: Duration = Duration::from_nanos(400);
/// With such a clock, a block is this many readings long, up to a limit. The reading that ends a block finds the kernel
/// cold and costs about five, which is then half of the default margin.
const READINGS_PER_BLOCK: u32 = 1000;
const LONGEST_BLOCK: Duration = Duration::from_millis(25);
/// A block that only finds the rate may be this many times shorter than one that is timed.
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
pub fn shortest_block(workers: &impl Workers) -> Duration {
    block_for(workers.clock_reading())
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
    pub fn of(workers: &mut impl Workers, side: Side) -> Result<Self, Fault> {
        let long_enough = (shortest_block(workers) / ROUGHNESS).max(BLOCK);
        let mut operations = 1;
        let mut cycle = None;
        let mut rates = Vec::new();
        while rates.len() < 3 && operations < MOST_OPERATIONS {
            let timing = workers.time(side, Block::of(operations))?;
            // Asked for one operation, the worker does one cycle.
            cycle.get_or_insert(timing.operations.min(MOST_OPERATIONS));
            if timing.elapsed < long_enough {
                operations *= 4;
                rates.clear();
                continue;
            }
            rates.push(timing.nanos_each());
            if timing.elapsed >= DEAR {
                break;
            }
        }
        let best = rates.into_iter().reduce(f64::min);
        let (Some(nanos_each), Some(cycle)) = (best, cycle) else {
            return Err(Fault::Garbled("the worker's clock stands still".to_owned()));
        };
        Ok(Self { nanos_each, cycle })
    }

    /// How many operations fill `time`. At least one cycle.
    pub fn operations_in(self, time: Duration) -> u64 {
        let operations = (time.as_nanos() as f64 / self.nanos_each).round() as u64;
        operations.clamp(1, MOST_OPERATIONS).next_multiple_of(self.cycle)
    }

    /// A fence that is slow to start, such as gVisor, also leaves the caches cold, and has time to spare.
    /// An operation that fills a block gets none: it dwarfs the waking up, and a spare one would double the cost.
    pub fn lead_in(self, start_cost: Duration) -> Duration {
        let fills_a_block = self.operations_in(BLOCK) <= 1;
        if fills_a_block {
            return Duration::ZERO;
        }
        (start_cost / 250).clamp(SHORTEST_LEAD_IN, LONGEST_LEAD_IN)
    }

    /// With its lead-in.
    pub fn time_for(self, block: Block) -> Duration {
        let untimed = if block.lead_in.is_zero() { 0 } else { self.operations_in(block.lead_in) };
        let nanos = (untimed + block.operations) as f64 * self.nanos_each;
        Duration::from_nanos(nanos as u64)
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
            let rate = Rate { nanos_each, cycle };
            let block = Block { lead_in: rate.lead_in(Duration::ZERO), ..Block::of(rate.operations_in(BLOCK)) };
            (block.operations, rate.time_for(block).as_micros())
        };
        assert_eq!(sized(1000.0, 1), (80, 100));
        assert_eq!(sized(20_000.0, 32), (32, 1280));
        assert_eq!(sized(2_000_000.0, 1), (1, 2000));
        assert_eq!(Rate { nanos_each: 1000.0, cycle: 1 }.lead_in(Duration::from_secs(1)), LONGEST_LEAD_IN);
    }
}
