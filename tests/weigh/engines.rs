//! `docker-daemon:` and `containers-storage:` with scripts in the engines' places. The fence tests have the real ones.

use std::process::{Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::rig::*;

/// A run whose only `docker` is this script.
fn with_docker(home: &Home, script: &str, name: &str) -> Command {
    home.write("script", format!("#!/bin/sh\nPATH=/bin:/usr/bin\n{script}\n"));
    std::fs::create_dir_all(home.path("bin")).unwrap();
    // A child makes the copy, so that no other test's fork holds it open for writing.
    home.run("install", &["-m", "755", "script", "bin/docker"]);
    let mut command = home.command(&[name]);
    command.env("PATH", home.path("bin"));
    command
}

#[test]
fn the_engine_is_asked_for_exactly_one_image() {
    let home = Home::new();
    home.write("saved", Store::of(&Image::weighing(77)).archive());
    for (typed, asked) in
        [("app", "app:latest"), ("a.test:5000/app", "a.test:5000/app:latest"), ("0123456789ab", "0123456789ab")]
    {
        let run =
            Weighed::of(&mut with_docker(&home, r#"echo "$@" >asked; cat saved"#, &format!("docker-daemon:{typed}")));
        assert_eq!(run.parcel()["installed_bytes"], 77);
        assert_eq!(std::fs::read_to_string(home.path("asked")).unwrap(), format!("image save -- {asked}\n"));
    }
}

#[test]
fn a_failing_or_missing_engine_gives_no_figure() {
    let home = Home::new();
    home.write("saved", Store::of(&Image::weighing(77)).archive());
    for (script, name, words) in [
        ("echo no such image >&2; exit 1", "docker-daemon:app", "no such image"),
        ("cat saved; echo disk full >&2; exit 1", "docker-daemon:app", "disk full"),
        ("head -c 300 saved", "docker-daemon:app", "cut short"),
        ("", "containers-storage:app", "cannot run podman"),
    ] {
        assert!(Weighed::of(&mut with_docker(&home, script, name)).failed(words)["installed_bytes"].is_null());
    }
    let option = Weighed::of(&mut with_docker(&home, "touch ran", "docker-daemon:--output=file"));
    assert_eq!(option.output.status.code(), Some(1));
    assert!(!home.path("ran").exists());
}

#[test]
fn a_signal_ends_a_silent_engine_too() {
    let home = Home::new();
    let mut command = with_docker(&home, "echo $$ >new; mv new pid; exec sleep 600", "docker-daemon:app");
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let read_pid = |_| {
        std::thread::sleep(Duration::from_millis(20));
        std::fs::read_to_string(home.path("pid")).ok()
    };
    let engine = Pid::from_raw((0..3000).find_map(read_pid).unwrap().trim().parse().unwrap());
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    let run = Weighed::from(child.wait_with_output().unwrap());
    assert_eq!(run.record["partial"], true);
    assert!(kill(engine, None).is_err());
}
