//! A known difference: a few more calls to getppid, and none more, in a probe and in a command. Beside hyperfine.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Instant;

use serde_json::Value;

use crate::common::{isoprof, overhead, percentile, result, runs};

/// The arguments that make this benchmark the command under test, and a wrapper.
pub const TASK: &str = "task";
pub const RELAY: &str = "relay";
/// Three digits on both sides, so that neither has a longer environment.
const WORK: &str = "WORK_PERCENT";
/// The calls that fill about 8 ms here, so that starting the command is the smaller part of it. Whole hundreds, so that
/// 1% more is exact.
static CALLS: LazyLock<u64> = LazyLock::new(|| {
    let began = Instant::now();
    task("100000");
    100 * (8.0 / began.elapsed().as_secs_f64()) as u64
});

pub fn task(calls: &str) {
    let percent: u64 = std::env::var(WORK).map_or(100, |percent| percent.parse().expect("a percentage"));
    for _ in 0..calls.parse::<u64>().expect("a count") * percent / 100 {
        nix::unistd::getppid();
    }
}

/// Stands between isoprof and a real worker, which it has do `percent` of the operations that it is credited with.
pub fn relay(percent: &str, worker: &[String]) {
    let percent: u64 = percent.parse().expect("a percentage");
    let child = Command::new(&worker[0]).args(&worker[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = child.expect("the worker starts");
    let mut input = child.stdin.take().expect("it is piped");
    let mut replies = BufReader::new(child.stdout.take().expect("it is piped")).lines().map_while(Result::ok);
    replies.by_ref().take(2).for_each(|greeting| println!("{greeting}"));
    // In hundredths of an operation. What a block is too short to hold is carried to the next.
    let mut owed = fastrand::u64(..100);
    for line in std::io::stdin().lines().map_while(Result::ok) {
        let mut request: Value = serde_json::from_str(&line).expect("a request");
        let asked = request.pointer("/Time/operations").and_then(Value::as_u64);
        if let Some(asked) = asked {
            owed += asked * percent;
            request["Time"]["operations"] = (owed / 100).into();
            owed %= 100;
        }
        input.write_all(format!("{request}\n").as_bytes()).expect("the worker listens");
        let mut reply: Value = serde_json::from_str(&replies.next().expect("the worker answers")).expect("a reply");
        if let Some(asked) = asked {
            reply["Timed"]["operations"] = asked.into();
        }
        println!("{reply}");
    }
    drop(input);
    child.wait().expect("the worker ends");
}

/// An estimate of the difference in percent, and the ends of its 95% interval.
type Finding = [f64; 3];
/// Takes the path of this program, and the percentage of the usual work that the second side does.
type Tool = fn(&str, u64) -> Finding;

pub fn in_a_probe() {
    compare(&[("isoprof", by_probe)], &[101, 100], runs(100));
}

pub fn in_a_command() {
    println!("The command makes {} calls.\n", *CALLS);
    compare(&[("isoprof", by_command), ("hyperfine", by_hyperfine)], &[102, 101, 100], runs(20));
}

fn compare(tools: &[(&str, Tool)], work_percents: &[u64], count: usize) {
    let this = std::env::current_exe().expect("the benchmark has a path").display().to_string();
    println!("| Planted | Tool | Interval excludes zero | Median estimate | Median interval | Median time |");
    println!("| --- | --- | --- | --- | --- | --- |");
    for &percent in work_percents {
        let timed = |(_, tool): &(_, Tool)| {
            let began = Instant::now();
            (tool(&this, percent), began.elapsed().as_secs_f64())
        };
        let rounds: Vec<_> = (0..count).map(|_| Vec::from_iter(tools.iter().map(timed))).collect();
        for (index, (tool, _)) in tools.iter().enumerate() {
            let results = || rounds.iter().map(|round| round[index]);
            println!(
                "| {}% | {tool} | {} of {count} | {:+.2}% | ±{:.2}% | {:.2} s |",
                percent - 100,
                results().filter(|([_, low, high], _)| *low > 0.0 || *high < 0.0).count(),
                percentile(results().map(|([estimate, ..], _)| estimate), 50),
                percentile(results().map(|([_, low, high], _)| (high - low) / 2.0), 50),
                percentile(results().map(|(_, seconds)| seconds), 50)
            );
        }
    }
}

fn by_probe(this: &str, percent: u64) -> Finding {
    let wrap = format!("planted={}", shell_words::join([this, RELAY, &percent.to_string()]));
    finding(&["--time=1s", "--wrap", &wrap, "--probe", "syscall"], "syscall")
}

fn by_command(this: &str, percent: u64) -> Finding {
    let wrap = format!("planted=env {WORK}={percent}");
    finding(&["--time=5s", "--wrap", &wrap, "--", this, TASK, &CALLS.to_string()], "command")
}

/// A stall can leave too little of the time for any figure. That run has found nothing.
fn finding(args: &[&str], probe: &str) -> Finding {
    let output = isoprof().args(["fence", "--format=json"]).args(args).output().expect("isoprof starts");
    let record: Value = serde_json::from_slice(&output.stdout).expect("isoprof writes JSON");
    let planted = result(&record["fence"], "planted", probe);
    if planted["status"] == "measured" {
        return overhead(planted);
    }
    eprintln!("no figure for {probe}: {}", planted["reason"]);
    [0.0, f64::NEG_INFINITY, f64::INFINITY]
}

/// hyperfine gives no interval for a ratio, so it gets the usual one: 1.96 standard errors of the two means.
fn by_hyperfine(this: &str, percent: u64) -> Finding {
    let export = tempfile::NamedTempFile::new().expect("a scratch file");
    let began = Instant::now();
    assert!(Command::new(this).args([TASK, &CALLS.to_string()]).status().expect("the task starts").success());
    let runs_each = (2.5 / began.elapsed().as_secs_f64()).round().max(2.0);
    let command = |calls: u64| shell_words::join([this, TASK, &calls.to_string()]);
    let mut hyperfine = Command::new("hyperfine");
    hyperfine.args(["-N", "--warmup", "2", "--runs", &runs_each.to_string(), "--export-json"]).arg(export.path());
    let output = hyperfine.args([command(*CALLS), command(*CALLS * percent / 100)]).output();
    assert!(output.expect("hyperfine is installed").status.success());
    let report: Value = serde_json::from_slice(&std::fs::read(export.path()).expect("its report")).expect("JSON");
    let [(base, base_error), (other, other_error)] = [0, 1].map(|side| {
        let figure = |name: &str| report["results"][side][name].as_f64().expect("a figure");
        (figure("mean"), figure("stddev") / figure("mean") / runs_each.sqrt())
    });
    let estimate = 100.0 * (other / base - 1.0);
    let half_width = 196.0 * base_error.hypot(other_error);
    [estimate, estimate - half_width, estimate + half_width]
}
