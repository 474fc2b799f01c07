use std::collections::BTreeMap;
use std::fs;
use std::time::Instant;

use nix::sys::signal::Signal;

use crate::rig::{Pool, Rig, UsersJail, sh, try_sh, wait_for};

#[test]
fn clean_removes_a_killed_run_and_spares_a_live_one() {
    let Some(rig) = Rig::as_root() else { return };
    let Some(pool) = Pool::create(&rig) else { return };
    let arguments = format!("--fence jail --zfs {}", pool.snapshot(&rig, "true"));
    let untouched = pool.state();
    let mut live = rig.start(&arguments);
    let live_jail = live.pause_in_jail(None);
    let only_live = (rig.jails(), rig.mounts().len(), pool.state());
    let mut killed = rig.start(&arguments);
    killed.pause_in_jail(Some(&live_jail));
    killed.end(Signal::SIGKILL);
    assert_eq!(rig.jails().len(), 2);
    let told = rig.clean();
    assert!(["jail isoprof-", "mount ", "dataset "].iter().all(|kind| told.contains(kind)), "{told}");
    assert_eq!((rig.jails(), rig.mounts().len(), pool.state()), only_live);
    live.pause_in_jail(Some(&live_jail));
    live.end(Signal::SIGINT);
    rig.assert_nothing_left();
    assert_eq!(pool.state(), untouched);
}

#[test]
fn clean_finds_a_dataset_whose_run_directory_is_gone_and_no_look_alike() {
    let Some(rig) = Rig::as_root() else { return };
    let Some(pool) = Pool::create(&rig) else { return };
    let (name, place) = ("isoprof-abcdefghij-abcdef", rig.tmp.join("isoprof-abcdefghij/jails"));
    let mark = format!("-o org.isoprof:place='{}/{name}'", place.display());
    // One renamed by its user, and its child, which bears the name and inherits the mark.
    sh(&format!("zfs create {mark} {0}/kept; zfs create {0}/kept/{name}", pool.name));
    let before = pool.state();
    sh(&format!("zfs create {mark} {}/{name}", pool.name));
    rig.clean();
    assert_eq!(pool.state(), before);
}

#[test]
fn a_snapshot_that_somebody_else_took_is_not_destroyed() {
    let Some(rig) = Rig::as_root() else { return };
    let Some(pool) = Pool::create(&rig) else { return };
    let mut run = rig.start(&format!("--fence jail --zfs {}", pool.snapshot(&rig, "true")));
    let theirs = format!("{}/web/{}@backup", pool.name, run.pause_in_jail(None).parameter("name"));
    sh(&format!("zfs snapshot {theirs}"));
    run.end(Signal::SIGINT);
    assert!(!rig.isoprof("clean").output().unwrap().status.success());
    sh(&format!("zfs destroy {theirs}"));
    rig.clean();
    rig.assert_nothing_left();
    assert!(!pool.state().contains("isoprof-"));
}

/// `ISOPROF_TEST_INTERRUPTIONS` sets how many. Each falls between the start of a run and a little after its first jail.
#[test]
fn nothing_remains_after_a_signal_at_a_random_moment() {
    let Some(rig) = Rig::as_root() else { return };
    let Some(pool) = Pool::create(&rig) else { return };
    let (snapshot, jail) = (pool.snapshot(&rig, "echo mine >page"), UsersJail::start(&rig));
    let cases = [
        "--jail-profile vnet".to_owned(),
        format!("--zfs {}", pool.name),
        format!("--zfs {snapshot} --jail-profile thin"),
        "--jail-profile service".to_owned(),
        format!("--jail {}", jail.name),
    ];
    let start = |case: &str| rig.start(&format!("--fence jail+capsicum {case}"));
    let spans = cases.each_ref().map(|case| {
        let (began, mut run) = (Instant::now(), start(case));
        let entered = || fs::read_dir(jail.root.join("tmp")).unwrap().next().is_some();
        wait_for("a jail", || (entered() || !rig.jails().is_empty()).then_some(()));
        wait_for("its end", || (!entered() && rig.jails().is_empty()).then_some(()));
        let span = began.elapsed().mul_f64(1.2);
        run.end(Signal::SIGINT);
        span
    });
    let state = || (pool.state(), jail.state(), sh("ifconfig -l"));
    let (before, mut counts) = (state(), BTreeMap::new());
    for round in 0..std::env::var("ISOPROF_TEST_INTERRUPTIONS").map_or(5, |count| count.parse().unwrap()) {
        let signal = [Signal::SIGKILL, Signal::SIGINT, Signal::SIGTERM][round % 3];
        let (case, moment) = (&cases[round % cases.len()], spans[round % cases.len()].mul_f64(fastrand::f64()));
        let mut run = start(case);
        std::thread::sleep(moment);
        let listing = try_sh(&format!("pgrep -P {}", run.pid())).stdout;
        let names: Vec<_> = fs::read_dir(&rig.tmp).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        run.end(signal);
        let left = if signal == Signal::SIGKILL { rig.clean().lines().count() } else { 0 };
        eprintln!("{signal} after {moment:.2?} of {case}; clean printed {left} lines");
        rig.assert_nothing_left();
        for child in String::from_utf8_lossy(&listing).lines() {
            wait_for("a child to end", || (!try_sh(&format!("kill -0 {child}")).status.success()).then_some(()));
        }
        assert!(names.iter().all(|name| !sh("ls /var/run").contains(name.to_str().unwrap())));
        assert_eq!(state(), before);
        *counts.entry(signal.as_str()).or_insert(0) += 1;
    }
    eprintln!("survived {counts:?}");
}
