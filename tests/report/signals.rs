//! A signal ends a run whose reader has stalled, and an interrupted run keeps the earlier record.

use std::io::{Read, Write};
use std::process::{Child, ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;
use wait_timeout::ChildExt;

use crate::made_up::every_field;
use crate::workspace::Workspace;

/// More than any pipe holds.
const OVERFLOW: usize = 2 << 20;

fn end(child: &mut Child, signal: Signal) -> ExitStatus {
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
    let status = child.wait_timeout(Duration::from_secs(60)).unwrap();
    child.kill().unwrap();
    status.expect("it went on waiting")
}

#[test]
fn one_signal_ends_a_run_whose_reader_has_stalled() {
    let mut record = every_field();
    record["parcels"][0]["name"] = json!("x".repeat(OVERFLOW));
    let workspace = Workspace::with(&[("a", &record)]);
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let (mut reader, writer) = std::io::pipe().unwrap();
        let mut command = workspace.command("report a.json --format json");
        let mut child = command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        reader.read_exact(&mut [0]).unwrap();
        assert_eq!(end(&mut child, signal).code(), Some(1));
    }
}

#[test]
fn an_interrupted_run_keeps_the_earlier_record() {
    let workspace = Workspace::with(&[("a", &every_field())]);
    let earlier = workspace.read("a.json");
    let mut command = workspace.command("weigh - -o a.json");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();

    // Once the start of a large member has gone through the pipe, isoprof is reading.
    let mut header = tar::Header::new_ustar();
    header.set_path("layer.tar").unwrap();
    header.set_size(2 * OVERFLOW as u64);
    header.set_cksum();
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(&[header.as_bytes(), &vec![0; OVERFLOW][..]].concat()).unwrap();

    assert_eq!(end(&mut child, Signal::SIGTERM).code(), Some(1));
    assert_eq!(workspace.read("a.json"), earlier);
    let printed = isoprof::record::read(child.stdout.take().unwrap()).unwrap();
    assert!(printed[0].partial);
}
