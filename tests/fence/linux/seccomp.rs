//! `--seccomp-profile`.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use nix::sys::signal::Signal;
use nix::sys::stat::Mode;
use serde_json::json;

use crate::leftovers::{interrupt, start};
use crate::scene::{Run, Scene, eventually, time};
use crate::support::need;

#[test]
fn podmans_profile_loads_however_it_was_saved() {
    let text = std::fs::read_to_string("/usr/share/containers/seccomp.json");
    if need("podman", text.is_ok()) {
        let (scene, text) = (Scene::unprivileged(), text.unwrap());
        let rules = [text.clone(), format!("\u{feff}\r\n  {}\r\n\r\n", text.replace('\n', " \r\n"))].map(|text| {
            let profile = scene.write("profile.json", &text);
            let run = scene
                .fence_within(2, &["--fence", "seccomp", "--seccomp-profile", &profile, "--probe", "io,tcp,spawn"]);
            ["io", "tcp", "spawn"].iter().for_each(|probe| run.assert_measured("seccomp", probe));
            run.shape("seccomp")["settings"]["seccomp rules"].as_str().unwrap().to_owned()
        });
        assert!(rules[0] == rules[1] && rules[0].split(',').next().unwrap().parse::<u32>().unwrap() > 200, "{rules:?}");
    }
}

#[test]
fn what_a_profile_forbids_is_denied_and_the_rest_is_measured() {
    let scene = Scene::unprivileged();
    let family = |value: i32| json!([{ "index": 0, "value": value, "op": "SCMP_CMP_EQ" }]);
    let profile = json!({ "defaultAction": "SCMP_ACT_ALLOW", "syscalls": [
        { "names": ["getppid"], "action": "SCMP_ACT_KILL_PROCESS" },
        { "names": ["socket"], "action": "SCMP_ACT_ERRNO", "args": family(libc::AF_INET) },
        { "names": ["socketpair"], "action": "SCMP_ACT_ERRNO", "args": family(libc::AF_INET) },
        { "names": ["mount"], "action": "SCMP_ACT_NOTIFY" },
    ]});
    let profile = scene.write("profile.json", &profile.to_string());
    let run = scene
        .fence_within(3, &["--fence", "seccomp", "--seccomp-profile", &profile, "--probe", "syscall,tcp,unix-socket"]);
    run.assert_refused("seccomp", "syscall", "denied", "killed");
    run.assert_refused("seccomp", "tcp", "denied", "not permitted");
    run.assert_measured("seccomp", "unix-socket");
    assert!(run.shape("seccomp")["left_out"][0].as_str().unwrap().contains("mount"));
    assert_eq!(run.code, Some(0));
}

#[test]
fn a_command_is_denied_only_for_its_own_calls() {
    let scene = Scene::unprivileged();
    let rule = json!({ "names": ["sched_setaffinity"], "action": "SCMP_ACT_KILL_PROCESS" });
    let profile =
        scene.write("profile.json", &json!({ "defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule] }).to_string());
    scene
        .fence_within(2, &["--fence", "seccomp", "--seccomp-profile", &profile, "--", "true"])
        .assert_measured("seccomp", "command");
}

#[test]
fn a_profile_on_a_pipe_serves_every_stack_that_needs_it() {
    let scene = Scene::new();
    let (reader, mut writer) = std::io::pipe().unwrap();
    let rule = json!({ "names": ["getppid"], "action": "SCMP_ACT_ERRNO" });
    write!(writer, "{}", json!({ "defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule] })).unwrap();
    drop(writer);
    let mut command = scene.command(&["fence", "--format=json", "--fence=seccomp,box+seccomp", "--wrap=box=env"]);
    command.args(["--seccomp-profile=/dev/stdin", "--probe=syscall", &time(1)]);
    let run = Run::of(&command.stdin(reader).output().unwrap());
    run.assert_refused("seccomp", "syscall", "denied", "not permitted");
    run.assert_refused("box+seccomp", "syscall", "denied", "not permitted");
}

#[test]
fn a_silent_profile_pipe_outlasts_neither_the_time_nor_a_signal() {
    let scene = Scene::new();
    let pipe = scene.path("cwd/pipe");
    nix::unistd::mkfifo(&pipe, Mode::S_IRWXU).unwrap();
    let args = ["--fence=seccomp", "--seccomp-profile=pipe", "--probe=call"];
    let run = scene.fence(&[&args[..], &[&time(1)]].concat());
    run.assert_refused("seccomp", "call", "failed", "cannot use the profile pipe: it gave no answer");

    let child = start(&scene, &args);
    // Opening it this way fails until isoprof is waiting at the other end.
    let writer = std::cell::OnceCell::new();
    assert!(eventually(|| {
        if let Ok(file) = std::fs::File::options().write(true).custom_flags(libc::O_NONBLOCK).open(&pipe) {
            writer.get_or_init(|| file);
        }
        writer.get().is_some()
    }));
    let run = Run::of(&interrupt(child, Signal::SIGTERM));
    run.assert_refused("seccomp", "call", "failed", "interrupted");
    scene.assert_nothing_left();
}

#[test]
fn a_bad_profile_is_named_with_its_fault() {
    let scene = Scene::new();
    let rule = |value| json!({ "name": "read", "action": "SCMP_ACT_LOG", "args": [{ "index": 0, "value": value, "op": "SCMP_CMP_EQ" }] });
    let long = |count| json!({ "defaultAction": "SCMP_ACT_ALLOW", "syscalls": Vec::from_iter((0..count).map(rule)) });
    let cases = [
        (scene.write("page", "<html>"), "not a seccomp profile"),
        (scene.write("empty", "{}"), "defaultAction"),
        (scene.write("long", &long(1000).to_string()), "Max length is 4096"),
        (scene.write("longer", &long(5000).to_string()), "limit of 4096 rules"),
        ("/dev/zero".to_owned(), "limit of 4 MiB"),
        ("missing.json".to_owned(), "missing.json: No such file"),
    ];
    for (profile, fault) in cases {
        let run = scene.fence_within(2, &["--fence", "seccomp", "--seccomp-profile", &profile, "--probe", "call"]);
        run.assert_refused("seccomp", "call", "failed", fault);
        assert_eq!(run.code, Some(1));
    }
}
