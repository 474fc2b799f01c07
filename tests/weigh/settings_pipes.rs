//! Settings that come from a pipe or a program, which may speak once or never.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use wait_timeout::ChildExt;

use crate::logins::{LOGIN, basic_registry, helped};
use crate::rig::*;

/// Sends SIGTERM once `is_waiting` says so.
fn assert_can_be_interrupted(command: &mut Command, mut is_waiting: impl FnMut() -> bool) {
    let mut child = command.arg("--timeout=1h").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while !is_waiting() {
        assert!(child.wait_timeout(Duration::from_millis(20)).unwrap().is_none());
    }
    kill(Pid::from_raw(child.id() as i32), Signal::SIGTERM).unwrap();
    let ended = child.wait_timeout(Duration::from_secs(60)).unwrap().is_some();
    child.kill().unwrap();
    assert!(ended, "{command:?} went on waiting");
    let run = Weighed::from(child.wait_with_output().unwrap());
    run.failed("interrupted");
    assert!(!run.shows("carrying on"));
}

#[test]
fn a_signal_ends_the_wait_for_a_silent_pipe() {
    let (home, server) = (Home::new(), basic_registry());
    home.run("mkfifo", &["pipe"]);
    let over_tls = format!("--pkg-repo=https://{}", server.host());
    for (arguments, variable) in [
        (vec![server.image().as_str()], Some("REGISTRY_AUTH_FILE")),
        (vec![server.image().as_str()], Some("CONTAINERS_REGISTRIES_CONF")),
        (vec!["pkg:nginx", &over_tls], Some("SSL_CERT_FILE")),
        (vec!["pkg:nginx", &over_tls, "--ca-file=pipe"], None),
    ] {
        let mut writer = None;
        assert_can_be_interrupted(home.command(&arguments).envs(variable.map(|name| (name, "pipe"))), || {
            // This fails until isoprof has opened the other end.
            writer = File::options().write(true).custom_flags(libc::O_NONBLOCK).open(home.path("pipe")).ok();
            writer.is_some()
        });
    }
}

#[test]
fn a_signal_ends_the_wait_for_a_credential_helper() {
    let (home, server) = (Home::new(), basic_registry());
    home.write(".docker/config.json", r#"{"credsStore": "test"}"#);
    let mut command = helped(&home, "touch asked; exec sleep 600", &[&server.image()]);
    assert_can_be_interrupted(&mut command, || home.path("asked").exists());
}

#[test]
fn a_pipe_is_read_once_for_all_parcels_and_one_without_a_writer_times_out() {
    let (home, server) = (Home::new(), basic_registry());
    home.run("mkfifo", &["pipe"]);
    let weigh = |arguments: &[&str]| Weighed::of(home.command(arguments).env("REGISTRY_AUTH_FILE", "pipe"));
    let run = weigh(&[&server.image(), "--timeout=2s"]);
    run.failed("needs a login");
    assert!(run.shows("cannot use the login file pipe: it timed out"));

    let (pipe, contents) = (home.path("pipe"), login(&server.host(), LOGIN));
    std::thread::spawn(move || fs::write(pipe, contents));
    weigh(&[&server.image(), &server.image()]).parcel();
}
