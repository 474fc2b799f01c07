//! How well `isoprof serve` measures nginx. It needs root, wrk and `ISOPROF_DEBIAN_NGINX`; see docs/accuracy.md.

use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

const BENCHMARKS: [(&str, fn()); 3] = [("wrk", beside_wrk), ("floor", noise_floor), ("repeat", repeat)];
const RUNS: usize = 12;

fn main() {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    for word in &words {
        assert!(BENCHMARKS.iter().any(|(name, _)| name == word), "there is no benchmark {word}");
    }
    for (name, run) in BENCHMARKS.into_iter().filter(|(name, _)| words.is_empty() || words.iter().any(|w| w == name)) {
        println!("\n## {name}");
        run();
    }
}

/// The service in a run's record, and the most memory that isoprof's own process had, in KiB.
fn serve(args: &[&str]) -> (Value, u64) {
    let image = std::env::var("ISOPROF_DEBIAN_NGINX").expect("ISOPROF_DEBIAN_NGINX names an OCI layout");
    let record = tempfile::Builder::new().suffix(".json").tempfile().expect("a scratch file");
    let mut command = Command::new(env!("CARGO_BIN_EXE_isoprof"));
    command.args(["serve", &format!("oci:{image}"), "-o"]).arg(record.path()).args(args).stdout(Stdio::null());
    let mut child = command.spawn().expect("isoprof starts");
    let mut peak = 0;
    while child.try_wait().expect("it can be waited for").is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        peak = word_after("VmHWM:", &status).map_or(peak, |kibibytes| kibibytes as u64);
        std::thread::sleep(Duration::from_millis(250));
    }
    assert!(child.wait().expect("it has ended").success());
    let mut record: Value = serde_json::from_slice(&std::fs::read(record.path()).expect("its record")).expect("JSON");
    (record["services"][0].take(), peak)
}

fn word_after(label: &str, text: &str) -> Option<f64> {
    text.split_once(label)?.1.split_whitespace().next()?.parse().ok()
}

fn figure(value: &Value, pointer: &str) -> Option<f64> {
    value.pointer(pointer)?.as_f64()
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// Both load the same instances in turn, from the same CPU, with 16 connections.
fn beside_wrk() {
    println!("| Fence | wrk, a second | isoprof | Ratio | wrk's CPU for a request | isoprof's |");
    println!("| --- | ---: | ---: | ---: | ---: | ---: |");
    for fence in ["namespaces", "slirp4netns", "gvisor"] {
        let log = tempfile::NamedTempFile::new().expect("a scratch file");
        let timed = "TIMEFORMAT=\"user %U system %S\"; time wrk -t1 -c16 -d1s http://{host}:{port}/";
        let client = format!("bash -c '{timed}' >> {} 2>&1", log.path().display());
        let (service, _) =
            serve(&["--baseline", fence, "--fence=control", "--pairs=16", "--load=http", "--load-command", &client]);

        let log = std::fs::read_to_string(log.path()).expect("wrk's output");
        let runs: Vec<&str> = log.split("Running ").skip(1).collect();
        let wrks_rate = median(runs.iter().map(|run| word_after("Requests/sec:", run).expect("a rate")));
        let wrks_cpu = median(runs.iter().map(|run| {
            let requests =
                run.split_once(" requests in").and_then(|(before, _)| before.rsplit(' ').next()?.parse::<f64>().ok());
            let seconds = word_after("user", run).zip(word_after("system", run)).map(|(user, system)| user + system);
            seconds.expect("its times") * 1e6 / requests.expect("a count")
        }));
        let control = &service["results"][0];
        let rate = figure(control, "/throughput/baseline_rps").expect("it is measured");
        let samples = control["samples"].as_array().expect("its samples");
        let cpu = median(samples.iter().filter_map(|sample| figure(sample, "/baseline/generator_cpu_ns"))) / 1e3;
        println!(
            "| `{fence}` | {wrks_rate:.0} | {rate:.0} | {:.2} | {wrks_cpu:.1} µs | {cpu:.1} µs |",
            rate / wrks_rate
        );
    }
}

fn noise_floor() {
    let (service, peak) = serve(&["--fence=runc+nat,podman+pasta,gvisor,seccomp", "--time=90s"]);
    let control = &service["results"][0];
    let [gap, low, high] = ["overhead_pct", "ci95_pct/0", "ci95_pct/1"]
        .map(|name| figure(control, &format!("/latency/{name}")).expect("it is measured"));
    println!("control on latency: {gap:+.2}% ({low:+.2} to {high:+.2})");
    println!("isoprof's peak memory: {:.1} MiB", peak as f64 / 1024.0);
}

/// Each interval should hold the median of the runs.
fn repeat() {
    let runs: Vec<Value> = (0..RUNS).map(|_| serve(&["--fence=nat,pasta", "--time=20s"]).0).collect();
    let figures = [
        ("latency", "/latency/overhead_pct", "/latency/ci95_pct"),
        ("processor time", "/cpu/overhead_pct", "/cpu/ci95_pct"),
        ("throughput", "/throughput/change_pct", "/throughput/ci95_pct"),
        ("p50", "/tail/fenced/p50_ns", "/tail/fenced/p50_ci95_ns"),
        ("p99", "/tail/fenced/p99_ns", "/tail/fenced/p99_ci95_ns"),
        ("first response", "/first_response_ms", "/first_response_ci95_ms"),
        ("memory", "/memory_bytes", "/memory_ci95_bytes"),
    ];
    println!("| Figure | Intervals that hold the median of the runs |\n| --- | ---: |");
    for (name, centre, interval) in figures {
        let (mut holding, mut count) = (0, 0);
        for row in 0..3 {
            let read = |run: &Value| {
                let of = |pointer: &str| figure(&run["results"][row], pointer);
                Some([of(centre)?, of(&format!("{interval}/0"))?, of(&format!("{interval}/1"))?])
            };
            let findings: Vec<[f64; 3]> = runs.iter().filter_map(read).collect();
            let middle = median(findings.iter().map(|[centre, ..]| *centre));
            holding += findings.iter().filter(|[_, low, high]| (*low..=*high).contains(&middle)).count();
            count += findings.len();
        }
        println!("| {name} | {holding} of {count} |");
    }
}
