//! Ctrl-C while isoprof waits or works.

use std::io::Write;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use isoprof::weigh::{Options, measure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use wait_timeout::ChildExt;

use crate::rig::*;

/// Weighs a sound image, then `name`, then the sound one again.
fn start(home: &Home, name: &str) -> Child {
    Store::of(&Image::weighing(5)).write(&home.path("layout"));
    let mut command = home.command(&["oci:layout", name, "oci:layout", "--timeout=1h"]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn assert_keeps_its_results(mut child: Child, signal: Signal) {
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
    let ended = child.wait_timeout(Duration::from_secs(60)).unwrap().is_some();
    child.kill().unwrap();
    assert!(ended, "it went on waiting");
    let run = Weighed::from(child.wait_with_output().unwrap());
    assert_eq!(run.failed("interrupted")["installed_bytes"], 5);
    assert_eq!(run.record["partial"], true);
    assert!(run.record["parcels"][2]["installed_bytes"].is_null());
}

#[test]
fn a_stalled_registry_can_be_interrupted() {
    let image = Image::weighing(900);
    let layer = digest(&image.layers[0].1);
    let stalls: [fn(Reply) -> Reply; 3] = [
        |it| it.by(Delivery::Silence),
        |it| it.by(Delivery::StallAfter(100)),
        |_| Reply::new(429, "").header("Retry-After", "29"),
    ];
    for (stall, signal) in stalls.into_iter().zip([Signal::SIGINT, Signal::SIGTERM, Signal::SIGINT]) {
        let (home, server) = (Home::new(), Server::meddling(Store::of(&image), &layer, move |_, reply| stall(reply)));
        let mut child = start(&home, &server.image());
        while server.requests(&layer).is_empty() {
            assert!(child.wait_timeout(Duration::from_millis(20)).unwrap().is_none());
        }
        assert_keeps_its_results(child, signal);
    }
}

#[test]
fn a_silent_pipe_can_be_interrupted() {
    let home = Home::new();
    let mut child = start(&home, "-");
    let mut pipe = child.stdin.take().unwrap();
    // More than a pipe holds, so once this returns isoprof is reading.
    pipe.write_all(&Tar::new().sized("layer.tar", 2 << 20).0[..1 << 20]).unwrap();
    assert_keeps_its_results(child, Signal::SIGINT);
}

/// Asks for a stop from its `limit`th poll on. The polls stand in for time, which a test cannot rely on.
struct StopAt {
    limit: usize,
    polls: AtomicUsize,
}

impl isoprof::Watch for StopAt {
    fn stop_requested(&self) -> bool {
        self.polls.fetch_add(1, Ordering::Relaxed) >= self.limit
    }
}

/// The record of a run that is stopped at that poll, and how many polls it made.
fn stopped_at(limit: usize, name: &str, wire_only: bool) -> (isoprof::Record, usize) {
    let mut options = Options::new([name]);
    options.cache = false;
    options.wire_only = wire_only;
    let watch = StopAt { limit, polls: AtomicUsize::new(0) };
    (measure(&options, &watch), watch.polls.into_inner())
}

fn polls(name: &str, wire_only: bool) -> usize {
    stopped_at(usize::MAX, name, wire_only).1
}

/// The name of a layout of this one layer.
fn layout(home: &Home, tar: Tar) -> String {
    Store::of(&Image::of([tar]).with("Cmd", serde_json::json!(["hello"]))).write(&home.path("layout"));
    format!("oci:{}", home.path("layout").display())
}

#[test]
fn a_stop_at_any_moment_gives_whole_figures_or_none() {
    let home = Home::new();
    let [base, application, _] = crate::sample::layers();
    let tar = Tar([base.0, application.0].concat());
    tar::Archive::new(&tar.plain()[..]).unpack(home.path("root")).unwrap();
    for name in [layout(&home, tar), format!("dir:{}", home.path("root").display())] {
        let (whole, count) = stopped_at(usize::MAX, &name, false);
        for limit in 0..count {
            let (record, _) = stopped_at(limit, &name, false);
            let parcel = &record.parcels[0];
            assert!(record.partial, "{name} at {limit}");
            assert!(parcel.installed_bytes.is_none() && parcel.packages.is_none() && parcel.needed.is_none());
            assert_eq!(parcel.gaps.last().unwrap().reason, "interrupted");
        }
        assert_eq!(whole.parcels[0].packages.as_ref().unwrap().count, 6);
    }
}

#[test]
fn long_work_keeps_asking_whether_to_stop() {
    let home = Home::new();
    let entries = Tar(Tar::new().directory("a").0.repeat(5000));
    assert!(polls(&layout(&home, entries), false) > 5000, "stacking layers");
    let blank_lines = Tar::new().file("var/lib/dpkg/status", "\n".repeat(5000));
    assert!(polls(&layout(&home, blank_lines), false) > 5000, "reading a database");

    let mut archive = zstd(header(tar::EntryType::Regular, "zeros", "", 0o644, 100 << 20).as_bytes());
    archive.extend(zstd(&[0; 1 << 20]).repeat(100));
    let archive = home.write("small.tar.zst", archive);
    assert!(polls(archive.to_str().unwrap(), true) > 100, "decompressing");

    (0..500).for_each(|name| drop(home.write(&format!("root/{name}"), "")));
    let (_, polls_until_the_end) = stopped_at(100, &format!("dir:{}", home.path("root").display()), false);
    assert!((100..110).contains(&polls_until_the_end), "listing a directory");
}

#[test]
fn a_fifo_that_nobody_writes_to_can_be_interrupted() {
    let home = Home::new();
    nix::unistd::mkfifo(&home.path("image.tar"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    assert!(stopped_at(3, home.path("image.tar").to_str().unwrap(), false).0.partial);
}
