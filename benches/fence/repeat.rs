//! The same run again and again: each interval should hold the median of the runs, and `diff` should see no change.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::common::{isoprof, overhead, percentile, result, runs};

const FENCES: [&str; 3] = ["seccomp", "landlock", "overlayfs"];
const PROBES: [&str; 3] = ["syscall", "io", "open"];
/// The runs whose median stands for the truth.
const SERIES: usize = 12;
/// A smaller median overhead is no effect.
const LEAST_EFFECT_PCT: f64 = 1.0;

pub fn measure() {
    let directory = tempfile::tempdir().expect("a scratch directory");
    let files: Vec<PathBuf> =
        (0..runs(3 * SERIES)).map(|index| directory.path().join(format!("{index}.json"))).collect();
    let records: Vec<Value> = files.iter().map(|file| run(file)).collect();
    print_coverage(&records);
    print_false_alarms(&files);
}

fn run(file: &Path) -> Value {
    let mut command = isoprof();
    command.args(["fence", "--fence", &FENCES.join(","), "--probe", &PROBES.join(","), "--time", "8s", "-o"]);
    assert!(command.arg(file).status().expect("isoprof starts").success());
    let text = std::fs::read(file).expect("it wrote its record");
    serde_json::from_slice::<Value>(&text).expect("isoprof writes JSON")["fence"].take()
}

fn print_coverage(records: &[Value]) {
    println!("| Fence | Probe | Median | Range | Median interval | Widest | Hold the median |");
    println!("| --- | --- | ---: | ---: | ---: | ---: | ---: |");
    let (mut held, mut intervals) = (0, 0);
    for (fence, probe) in FENCES.into_iter().flat_map(|fence| PROBES.map(|probe| (fence, probe))) {
        let findings: Vec<[f64; 3]> = records.iter().map(|run| overhead(result(run, fence, probe))).collect();
        let [least, median, most] =
            [1, 50, 100].map(|rank| percentile(findings.iter().map(|[centre, ..]| *centre), rank));
        if median.abs() < LEAST_EFFECT_PCT {
            continue;
        }
        let half_widths = findings.iter().map(|[_, low, high]| (high - low) / 2.0);
        let [usual, widest] = [50, 100].map(|rank| percentile(half_widths.clone(), rank));
        let holding: usize = findings.chunks(SERIES).map(count_holding_the_median).sum();
        let count = findings.len();
        println!(
            "| `{fence}` | `{probe}` | {median:+.1}% | {least:+.1} to {most:+.1} | ±{usual:.2} | ±{widest:.2} | {holding} of {count} |"
        );
        held += holding;
        intervals += count;
    }
    println!("\nintervals that hold the median of their {SERIES} runs: {held} of {intervals}");
}

fn count_holding_the_median(series: &[[f64; 3]]) -> usize {
    let mut centres: Vec<f64> = series.iter().map(|[centre, ..]| *centre).collect();
    centres.sort_by(f64::total_cmp);
    let median = (centres[(centres.len() - 1) / 2] + centres[centres.len() / 2]) / 2.0;
    series.iter().filter(|[_, low, high]| (*low..=*high).contains(&median)).count()
}

/// Each run against every later one. Nothing changed between them, so every timing that moved is a false alarm.
fn print_false_alarms(files: &[PathBuf]) {
    let mut changes = Vec::new();
    for (index, old) in files.iter().enumerate() {
        for new in &files[index + 1..] {
            let output = isoprof().args(["diff", "--format=json"]).args([old, new]).output().expect("isoprof starts");
            let mut diff: Value = serde_json::from_slice(&output.stdout).expect("isoprof writes JSON");
            changes.append(diff["diff"]["changes"].as_array_mut().expect("a list of changes"));
        }
    }
    for quantity in ["overhead", "cold-start"] {
        let compared = changes.iter().filter(|change| change["quantity"] == quantity);
        let moved = compared.clone().filter(|change| change["moved"] == true).count();
        println!("false alarms of diff on {quantity}: {moved} of {}", compared.count());
    }
}
