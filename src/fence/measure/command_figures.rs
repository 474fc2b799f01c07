//! The figures and caveats that only the user's own command has.

use std::time::Duration;

use crate::fence::client::{Side, Sides};
use crate::fence::wire::{Timing, Usage};
use crate::record::{Bytes, CommandUsage, Comparison, Field, FirstRun, Gap, Nanos};
use crate::sampling::stats;

/// A first run that is surely this many times dearer than the later ones gets a caveat.
const FAR_DEARER: f64 = 1.5;
/// A run differs from the rest when it is this many times longer or shorter than their median.
const UNLIKE: f64 = 3.0;
/// A busy machine stalls a run by less than this.
const UNLIKE_WALL: Duration = Duration::from_millis(100);
/// gVisor counts CPU time in steps of 10 ms.
const UNLIKE_CPU: Duration = Duration::from_millis(25);

/// Empty for any other probe.
#[derive(Default)]
pub struct CommandFigures {
    /// The use of CPU and memory in each round that counted.
    rounds: Vec<Sides<Usage>>,
    /// The first run in each pair.
    first_runs: Vec<Sides<Duration>>,
    /// Every run in order, with those that only warmed up or found the rate.
    runs: Vec<(Side, Usage)>,
}

impl CommandFigures {
    /// Keeps the rounds of one pair.
    pub fn add_rounds(&mut self, rounds: &[Sides<Timing>]) {
        let usage_of = |round: &Sides<Timing>| Some(Sides { host: round.host.usage?, fenced: round.fenced.usage? });
        let usage: Vec<_> = rounds.iter().filter_map(usage_of).collect();
        if let Some(Sides { host, fenced }) = usage.first() {
            self.first_runs.push(Sides { host: host.first_run, fenced: fenced.first_run });
        }
        self.rounds.extend(usage);
    }

    pub fn add_runs(&mut self, runs: Vec<(Side, Usage)>) {
        self.runs.extend(runs);
    }

    /// The share of a run that is timed, beside its preparation. It is zero until there has been a run.
    pub fn timed_share(&self) -> f64 {
        let Some((_, last)) = self.runs.last() else { return 0.0 };
        let whole = (last.wall + last.untimed).max(Duration::from_nanos(1));
        last.wall.div_duration_f64(whole)
    }

    /// Adds to a result that has its overhead.
    pub fn add_to(&self, result: &mut Comparison) {
        let (Some(usage), Some([_, highest])) = (self.usage(), result.ci95_pct) else { return };
        result.usage = Some(usage);
        result.first_run = self.first_run();
        match result.first_run {
            Some(FirstRun { ci95_pct: [low, _], .. }) if 100.0 + low.0 > (100.0 + highest.0) * FAR_DEARER => {
                let reason = "the command's first run in a fresh fence costs far more than its overhead shows";
                result.gaps.push(Gap::note(Field::OverheadPct, reason));
            }
            Some(_) => {}
            None => result.gaps.push(Gap::absent(Field::FirstRun, "it takes three pairs")),
        }
        if usage.host_peak_bytes.is_none() || usage.fenced_peak_bytes.is_none() {
            result.gaps.push(Gap::absent(Field::Usage, "the command ended before the kernel sampled its memory"));
        }
        result.gaps.extend(self.caveats().into_iter().map(|reason| Gap::note(Field::Command, reason)));
    }

    fn first_run(&self) -> Option<FirstRun> {
        // The first pair warms the caches.
        let warm = self.first_runs.get(1..)?;
        let log = |time: Duration| (time.as_nanos().max(1) as f64).ln();
        let ratio = stats::ratio_over_time(warm.iter().map(|run| log(run.fenced) - log(run.host)))?;
        let log_host = stats::level_over_time(warm.iter().map(|run| log(run.host)))?.centre;
        Some(FirstRun {
            host_ns: Nanos(log_host.exp()),
            fenced_ns: Nanos((log_host + ratio.centre).exp()),
            overhead_pct: stats::percent(ratio.centre),
            ci95_pct: ratio.interval_pct(),
        })
    }

    fn usage(&self) -> Option<CommandUsage> {
        Some(CommandUsage {
            host_cpu_ns: self.median_cpu(Side::Host)?,
            fenced_cpu_ns: self.median_cpu(Side::Fenced)?,
            host_peak_bytes: self.median_peak(Side::Host),
            fenced_peak_bytes: self.median_peak(Side::Fenced),
        })
    }

    fn median_cpu(&self, side: Side) -> Option<Nanos> {
        let times = self.rounds.iter().map(|usage| usage.get(side).cpu.as_nanos() as f64);
        stats::median(times).map(Nanos)
    }

    fn median_peak(&self, side: Side) -> Option<Bytes> {
        let peaks = self.rounds.iter().map(|usage| usage.get(side).peak_bytes as f64);
        let median = stats::median(peaks.filter(|&bytes| bytes > 0.0))?;
        Some(Bytes(median as u64))
    }

    /// What the medians hide.
    fn caveats(&self) -> Vec<String> {
        let mut caveats = Vec::new();
        let (first, later): (Vec<_>, Vec<_>) = self.unlike_runs().into_iter().partition(|run| run.number == 1);
        if let Some(first) = first.first() {
            caveats.push(format!("the first run {first}; if later runs do other work, use --prepare"));
        }
        if let Some(furthest) = later.iter().max_by_key(|run| run.took.abs_diff(run.usual)) {
            let (count, runs) = (later.len(), self.runs.len());
            caveats.push(format!("{count} of {runs} runs differed from the rest; run {} {furthest}", furthest.number));
        }
        if self.runs.iter().any(|(_, run)| run.left_processes) {
            caveats.push("the command left processes running, which were ended after each run".to_owned());
        }
        caveats
    }

    fn unlike_runs(&self) -> Vec<UnlikeRun> {
        let usual = |side: Side, time: fn(&Usage) -> Duration| {
            let on_side = self.runs.iter().filter(|(other, _)| *other == side);
            let median = stats::median(on_side.map(|(_, run)| time(run).as_secs_f64()));
            Duration::from_secs_f64(median.unwrap_or_default())
        };
        let on_each_side = |time| Sides { host: usual(Side::Host, time), fenced: usual(Side::Fenced, time) };
        let usual_wall = on_each_side(|run| run.wall);
        let usual_cpu = on_each_side(|run| run.cpu);

        let mut unlike = Vec::new();
        for (number, (side, run)) in (1..).zip(&self.runs) {
            let by_wall = UnlikeRun { number, took: run.wall, usual: *usual_wall.get(*side), of: "" };
            let by_cpu = UnlikeRun { number, took: run.cpu, usual: *usual_cpu.get(*side), of: " of CPU time" };
            if by_wall.is_beyond(UNLIKE_WALL) {
                unlike.push(by_wall);
            } else if by_cpu.is_beyond(UNLIKE_CPU) {
                unlike.push(by_cpu);
            }
        }
        unlike
    }
}

struct UnlikeRun {
    number: usize,
    took: Duration,
    /// The median on its own side.
    usual: Duration,
    of: &'static str,
}

impl UnlikeRun {
    fn is_beyond(&self, noise: Duration) -> bool {
        let (shorter, longer) = (self.took.min(self.usual), self.took.max(self.usual));
        longer.saturating_sub(shorter) >= noise && longer >= shorter.mul_f64(UNLIKE)
    }
}

impl std::fmt::Display for UnlikeRun {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let [took, usual] = [self.took, self.usual].map(|time| time.as_secs_f64() * 1e3);
        write!(f, "took {took:.1} ms{}, against a usual {usual:.1} ms", self.of)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The host's runs take these times of wall and CPU, and the fence's are always far slower.
    fn caveats(millis: &[(u64, u64)]) -> Vec<String> {
        let run = |wall, cpu| Usage {
            wall: Duration::from_millis(wall),
            cpu: Duration::from_millis(cpu),
            ..Usage::default()
        };
        let mut figures = CommandFigures::default();
        for &(wall, cpu) in millis {
            figures.add_runs(vec![(Side::Host, run(wall, cpu)), (Side::Fenced, run(5000, 5000))]);
        }
        figures.caveats()
    }

    #[test]
    fn a_run_that_is_far_longer_or_shorter_than_its_sides_others_is_named() {
        assert!(
            caveats(&[(1000, 1), (2, 1), (2, 1)])[0].starts_with("the first run took 1000.0 ms, against a usual 2.0")
        );
        assert!(caveats(&[(60, 50), (2, 1), (2, 1)])[0].contains("50.0 ms of CPU time"));
        let skipped = caveats(&[(900, 900), (900, 900), (1, 1)]);
        assert_eq!(skipped, ["1 of 6 runs differed from the rest; run 5 took 1.0 ms, against a usual 900.0 ms"]);
    }

    #[test]
    fn a_short_stall_or_a_small_ratio_is_not() {
        assert_eq!(caveats(&[(40, 10), (2, 0), (2, 0)]), [""; 0]);
        assert_eq!(caveats(&[(2000, 2000), (1000, 1000), (1000, 1000)]), [""; 0]);
    }
}
