//! Runs commands in turn, so that a busy spell falls on all of them alike.

use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use statrs::statistics::{Data, OrderStatistics};

const RESAMPLES: usize = 10_000;

pub struct Cost {
    wall_seconds: f64,
    cpu_seconds: f64,
    peak_mib: f64,
}

pub fn once(command: &mut Command) -> Result<Cost> {
    let began = Instant::now();
    let child = command.stdin(Stdio::null()).stdout(Stdio::null()).spawn()?.id() as libc::pid_t;
    let mut status = 0;
    // SAFETY: rusage is plain numbers, and wait4 writes only to the two places that it is given.
    let (reaped, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(child, &mut status, 0, &mut usage), usage)
    };
    ensure!(reaped == child && status == 0, "{command:?} failed");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Ok(Cost {
        wall_seconds: began.elapsed().as_secs_f64(),
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        peak_mib: usage.ru_maxrss as f64 / if cfg!(target_os = "macos") { 1024.0 * 1024.0 } else { 1024.0 },
    })
}

/// What each runner took in one round.
type Round = Vec<Cost>;

fn wall_against_first(rounds: &[&Round], runner: usize) -> f64 {
    let median =
        |runner: usize| Data::new(Vec::from_iter(rounds.iter().map(|round| round[runner].wall_seconds))).median();
    median(runner) / median(0)
}

/// The 95% interval of that ratio, by a bootstrap over whole rounds.
fn interval(rounds: &[Round], runner: usize) -> [f64; 2] {
    let mut random = fastrand::Rng::with_seed(0);
    let mut resample = || Vec::from_iter(rounds.iter().map(|_| &rounds[random.usize(..rounds.len())]));
    let mut ratios = Data::new(Vec::from_iter((0..RESAMPLES).map(|_| wall_against_first(&resample(), runner))));
    [0.025, 0.975].map(|share| ratios.quantile(share))
}

/// Prints a table of the medians of `count` rounds, after one round that warms the caches.
pub fn race(count: usize, runners: &mut [(&str, Command)]) -> Result<()> {
    let mut round = || runners.iter_mut().map(|(_, command)| once(command)).collect::<Result<Vec<_>>>();
    round()?;
    let rounds = (0..count).map(|_| round()).collect::<Result<Vec<_>>>()?;
    let sorted = |runner: usize, figure: fn(&Cost) -> f64| {
        let mut figures: Vec<_> = rounds.iter().map(|round| figure(&round[runner])).collect();
        figures.sort_by(f64::total_cmp);
        figures
    };
    println!("\n| Run | Wall time | Fastest to slowest | Against the first row | CPU time | Peak memory |");
    println!("| --- | ---: | ---: | ---: | ---: | ---: |");
    for (runner, (name, _)) in runners.iter().enumerate() {
        let walls = sorted(runner, |cost| cost.wall_seconds);
        let (fastest, wall, slowest) = (walls[0], walls[count / 2], walls[count - 1]);
        let (cpu, peak) =
            (sorted(runner, |cost| cost.cpu_seconds)[count / 2], sorted(runner, |cost| cost.peak_mib)[count - 1]);
        let mut ratio = format!("{:.2}×", wall_against_first(&Vec::from_iter(&rounds), runner));
        if runner > 0 {
            let [low, high] = interval(&rounds, runner);
            ratio += &format!(" ({low:.2} to {high:.2})");
        }
        println!("| {name} | {wall:.3} s | {fastest:.3} to {slowest:.3} s | {ratio} | {cpu:.3} s | {peak:.0} MiB |");
    }
    println!();
    Ok(())
}
