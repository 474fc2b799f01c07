//! `--protocol lmbench` beside lmbench itself, in alternation on one core.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::common::{isoprof, percentile, record, result, runs};

fn on_one_core(program: &OsStr) -> Command {
    let mut command = Command::new("taskset");
    command.args(["-c", "0"]).arg(program);
    command
}

fn lmbench_nanos(program: &Path, args: &[&str]) -> f64 {
    let mut lmbench = on_one_core(program.as_os_str());
    // Its shortest timing interval, which it otherwise spends seconds in finding.
    lmbench.env("ENOUGH", "5000").args(["-W", "1000000"]).args(args);
    let output = lmbench.output().expect("taskset is installed");
    let said = String::from_utf8(output.stderr).expect("it writes text");
    let micros = said.split_whitespace().find_map(|word| word.parse::<f64>().ok());
    1e3 * micros.unwrap_or_else(|| panic!("{} said: {said}", program.display()))
}

fn isoprof_nanos(probe: &str) -> f64 {
    let mut command = on_one_core(isoprof().get_program());
    command.args(["fence", "--format=json", "--protocol=lmbench", "--fence=control", "--probe", probe]);
    let run = record(&mut command);
    result(&run, "control", probe)["host_ns"].as_f64().expect("it is measured")
}

pub fn compare() {
    let dir =
        std::env::var_os("LMBENCH_BIN").map_or(PathBuf::from("/usr/lib/lmbench/bin/x86_64-linux-gnu"), Into::into);
    println!("| Probe | lmbench | isoprof | Median difference | Its 95% interval |\n| --- | --- | --- | --- | --- |");
    // Each of lat_pipe's repetitions takes a second. A machine's speed can drift in that time, so turns are short and many.
    let peers = [("syscall", "lat_syscall", &["-N", "101", "null"][..]), ("pipe", "lat_pipe", &["-N", "1"])];
    for (probe, program, args) in peers {
        let alternate = |_| [lmbench_nanos(&dir.join(program), args), isoprof_nanos(probe)];
        let pairs: Vec<_> = (0..runs(101)).map(alternate).collect();
        let [theirs, ours] = [0, 1].map(|side| percentile(pairs.iter().map(|pair| pair[side]), 50));
        let gap = |percent| percentile(pairs.iter().map(|[theirs, ours]| 100.0 * (ours / theirs - 1.0)), percent);
        // By the sign test, the median lies within 0.98 √n ranks of the middle.
        let reach = ((98.0 / (pairs.len() as f64).sqrt()).ceil() as usize).min(49);
        println!(
            "| {probe} | {theirs:.0} ns | {ours:.0} ns | {:+.1}% | {:+.1}% to {:+.1}% |",
            gap(50),
            gap(50 - reach),
            gap(50 + reach)
        );
    }
}
