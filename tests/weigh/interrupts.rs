//! Ctrl-C while isoprof waits for someone else.

use std::io::Write;
use std::process::{Child, Stdio};
use std::time::Duration;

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
