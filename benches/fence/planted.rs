//! A known difference: the same program with 1% more work, and with none, beside hyperfine.

use std::process::Command;
use std::time::Instant;

use serde_json::Value;

use crate::{fence, overhead, percentile, result, runs};

/// The argument that makes this benchmark the program under test.
pub const SPIN: &str = "spin";
/// Written with three digits on both sides, so that neither has a longer environment.
const WORK: &str = "WORK_PERCENT";
/// About 5 ms, so that starting the program is a small part of a run.
const STEPS: u64 = 3_000_000;

pub fn spin(steps: &str) {
    let percent: u64 = std::env::var(WORK).map_or(100, |percent| percent.parse().expect("a percentage"));
    let steps = steps.parse::<u64>().expect("a count") * percent / 100;
    let chain = (0..steps).fold(1u64, |state, _| (state ^ (state >> 7)).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    std::hint::black_box(chain);
}

pub fn compare() {
    let program = std::env::current_exe().expect("the benchmark has a path").display().to_string();
    let (task, count) = ([program.as_str(), SPIN, &STEPS.to_string()].map(str::to_owned), runs(100));
    println!(
        "| Extra work | Tool | Says that there is a difference | Median estimate | Median interval | Median time |"
    );
    println!("| --- | --- | --- | --- | --- | --- |");
    for percent in [101, 100] {
        let (mut ours, mut theirs, mut runs_each) = (Vec::new(), Vec::new(), None);
        for _ in 0..count {
            ours.push(timed(|| by_isoprof(&task, percent, &mut runs_each)));
            theirs.push(timed(|| by_hyperfine(&task, percent, runs_each.expect("isoprof has run"))));
        }
        for (tool, results) in [("isoprof", ours), ("hyperfine", theirs)] {
            let found = results.iter().filter(|([_, low, high], _)| *low > 0.0 || *high < 0.0).count();
            let median = |figure: fn(&([f64; 3], f64)) -> f64| percentile(results.iter().map(figure), 50);
            println!(
                "| {}% | {tool} | {found} of {count} | {:+.2}% | ±{:.2}% | {:.2} s |",
                percent - 100,
                median(|([estimate, ..], _)| *estimate),
                median(|([_, low, high], _)| (high - low) / 2.0),
                median(|(_, seconds)| *seconds)
            );
        }
    }
}

fn timed(measure: impl FnOnce() -> [f64; 3]) -> ([f64; 3], f64) {
    let began = Instant::now();
    (measure(), began.elapsed().as_secs_f64())
}

/// Also learns how many runs of each side fill the same second for hyperfine.
fn by_isoprof(task: &[String; 3], percent: u32, runs_each: &mut Option<u32>) -> [f64; 3] {
    let wrap = format!("planted=env {WORK}={percent}");
    let run = fence(&["--wrap", &wrap, "--time", "1s", "--", &task[0], &task[1], &task[2]]);
    let result = result(&run, "planted", "command");
    *runs_each = result["host_ns"].as_f64().map(|nanos| (0.47e9 / nanos) as u32);
    overhead(result)
}

/// hyperfine gives no interval for a ratio, so it gets the usual one: 1.96 standard errors of the two means.
fn by_hyperfine(task: &[String; 3], percent: u32, runs_each: u32) -> [f64; 3] {
    let export = tempfile::NamedTempFile::new().expect("a scratch file");
    let command = |steps: u64| shell_words::join([&task[0], &task[1], &steps.to_string()]);
    let mut hyperfine = Command::new("hyperfine");
    hyperfine.args(["-N", "--warmup", "2", "--runs", &runs_each.to_string(), "--export-json"]).arg(export.path());
    let output = hyperfine.args([command(STEPS), command(STEPS * u64::from(percent) / 100)]).output();
    assert!(output.expect("hyperfine is installed").status.success());
    let report: Value = serde_json::from_slice(&std::fs::read(export.path()).expect("its report")).expect("JSON");
    let [(base, base_error), (other, other_error)] = [0, 1].map(|side| {
        let figure = |name: &str| report["results"][side][name].as_f64().expect("a figure");
        (figure("mean"), figure("stddev") / figure("mean") / f64::from(runs_each).sqrt())
    });
    let (estimate, half_width) = (100.0 * (other / base - 1.0), 196.0 * base_error.hypot(other_error));
    [estimate, estimate - half_width, estimate + half_width]
}
