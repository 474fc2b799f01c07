//! Running isoprof, and reading figures from its record.

use std::process::Command;

use serde_json::Value;

pub fn isoprof() -> Command {
    Command::new(env!("CARGO_BIN_EXE_isoprof"))
}

/// The `fence` part of a run's record.
pub fn fence(args: &[&str]) -> Value {
    record(isoprof().args(["fence", "--format", "json"]).args(args))
}

pub fn record(command: &mut Command) -> Value {
    let output = command.output().expect("the command starts");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice::<Value>(&output.stdout).expect("isoprof writes JSON")["fence"].take()
}

pub fn result<'a>(run: &'a Value, fence: &str, probe: &str) -> &'a Value {
    let mut results = run["results"].as_array().into_iter().flatten();
    results.find(|result| result["fence"] == fence && result["probe"] == probe).expect("the run has this result")
}

/// An overhead in percent, and the ends of its interval.
pub fn overhead(result: &Value) -> [f64; 3] {
    [&result["overhead_pct"], &result["ci95_pct"][0], &result["ci95_pct"][1]]
        .map(|n| n.as_f64().expect("it is measured"))
}

/// By nearest rank.
pub fn percentile(values: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100) - 1]
}

/// `BENCH_RUNS` shortens a benchmark while the protocol is being tuned.
pub fn runs(usual: usize) -> usize {
    std::env::var("BENCH_RUNS").map_or(usual, |runs| runs.parse().expect("BENCH_RUNS is a number"))
}
