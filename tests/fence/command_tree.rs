//! The user's command is never damaged, and none of its processes is left running.

use std::fs;
use std::process::{Child, Command};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::leftovers::{clean, interrupt, start};
use crate::scene::{Scene, eventually, time};
use crate::support::need;

/// It takes a moment to tidy up, and notes each request to end.
const TIDY: &str =
    "trap 'echo asked >>$0; sleep 0.3; echo tidied >>$0; exit 1' TERM; : >$0; while :; do sleep 0.1; done";

/// Each way in which this system starts a worker. `box` has a child of its own before it becomes the worker.
const FENCES: &[&str] = if cfg!(target_os = "linux") {
    &["box", "namespaces", "bubblewrap", "runc", "gvisor", "podman"]
} else {
    &["box", "jail"]
};

/// Calls `test` with the options that choose each of `FENCES` that this machine offers.
fn in_each_fence(test: impl Fn(&Scene, &str, &[&str])) {
    for fence in FENCES {
        let scene = Scene::new();
        let wrapper = scene.write("wrapper", r#"sleep 1 </dev/null >/dev/null 2>&1 & exec "$@""#);
        let choice = if *fence == "box" { format!("--wrap=box=sh {wrapper}") } else { format!("--fence={fence}") };
        let trial = scene.fence(&[&choice, "--pairs=2", "--probe=call"]);
        if need(fence, trial.result(fence, "call")["status"] != "unavailable") {
            eprintln!("in {fence}");
            test(&scene, fence, &[&choice]);
        }
    }
}

/// Starts `script` inside `fence`, with the path of its log as `$0`, and returns once that exists.
fn start_inside(scene: &Scene, fence: &str, choice: &[&str], script: &str) -> Child {
    let log = scene.path("cwd/log");
    let _ = fs::remove_file(&log);
    // As the baseline, the fence gets the very first run.
    let baseline = format!("--baseline={fence}");
    let child = start(scene, &[choice, &[&baseline, "--", "sh", "-c", script, log.to_str().unwrap()]].concat());
    assert!(eventually(|| log.exists()));
    child
}

fn log(scene: &Scene) -> String {
    fs::read_to_string(scene.path("cwd/log")).unwrap()
}

/// A process of its own session, whose parent has gone. `Scene` finds it by the path in its arguments.
fn daemon(scene: &Scene, script: &str) -> String {
    let detach = if cfg!(target_os = "linux") { "setsid" } else { "daemon" };
    let script = shell_words::quote(script);
    format!("({detach} sh -c {script} {} {} &)", scene.path("cwd/log").display(), scene.scratch().display())
}

#[test]
fn an_interrupted_command_is_asked_once_and_has_time_to_tidy_up() {
    in_each_fence(|scene, fence, choice| {
        for signal in [Signal::SIGINT, Signal::SIGKILL] {
            let script = format!("{}; sleep 1000; : {}", daemon(scene, TIDY), scene.scratch().display());
            interrupt(start_inside(scene, fence, choice, &script), signal);
            clean(scene);
            assert_eq!(log(scene), "asked\ntidied\n", "{fence} after {signal}");
            scene.assert_nothing_left();
        }
    });
}

#[test]
fn a_command_that_outlasts_the_time_may_tidy_up_and_one_that_will_not_end_is_killed() {
    let scene = Scene::new();
    let script = format!("{}; {TIDY}", daemon(&scene, "trap '' TERM; sleep 1000; :"));
    let run = scene.fence(&["--fence=control", &time(3), "--", "sh", "-c", &script, "log"]);
    run.assert_refused("control", "command", "failed", "--time");
    assert_eq!(log(&scene), "asked\ntidied\n");
}

#[test]
fn clean_ends_a_command_whose_worker_was_killed_too() {
    let scene = Scene::new();
    let unmarked = format!("env -i /bin/sh -c 'sleep 1000; :' {} &", scene.scratch().display());
    // The pipes of its output have gone with the worker.
    let script = format!("exec >/dev/null 2>&1; echo $PPID >worker; {unmarked} {TIDY}");
    let run = start_inside(&scene, "control", &["--fence=control"], &script);
    let mut bystander = Command::new("sleep").arg("1000").env("ISOPROF_RUN", "isoprof-anotherrun").spawn().unwrap();
    let worker = fs::read_to_string(scene.path("cwd/worker")).unwrap().trim().parse().unwrap();
    kill(Pid::from_raw(run.id() as i32), Signal::SIGSTOP).unwrap();
    kill(Pid::from_raw(worker), Signal::SIGKILL).unwrap();
    interrupt(run, Signal::SIGKILL);

    let removed = clean(&scene);
    let was_spared = bystander.try_wait().unwrap().is_none();
    bystander.kill().unwrap();
    bystander.wait().unwrap();
    assert!(was_spared && removed.contains("of the command"), "{removed}");
    assert_eq!(log(&scene), "asked\ntidied\n");
    scene.assert_nothing_left();
}

#[test]
fn an_orphan_is_collected_while_the_command_runs() {
    let script = "helper=$(sleep 5 >/dev/null 2>&1 & echo $!); kill $helper; tries=0
                  while kill -0 $helper 2>/dev/null; do tries=$((tries + 1)); [ $tries -lt 300 ] || exit 7; sleep 0.01; done";
    in_each_fence(|scene, fence, choice| {
        let run = scene.fence(&[choice, &["--pairs=2", "--", "sh", "-c", script]].concat());
        run.assert_measured(fence, "command");
        assert!(!run.result(fence, "command")["gaps"].to_string().contains("left processes"));
    });
}

#[test]
fn an_orphans_work_is_counted() {
    let scene = Scene::new();
    let work = "dd if=/dev/zero of=/dev/null bs=32768k count=4";
    // cat ends once the orphan has, and does not wait for it.
    let run = scene.fence(&["--fence=control", "--pairs=2", "--", "sh", "-c", &format!("({work} &) 2>&1 | cat")]);
    let orphaned = &run.result("control", "command")["usage"];
    assert!(orphaned["fenced_peak_bytes"].as_u64().unwrap() >= 16 << 20, "{orphaned}");
    let run = scene.fence(&["--fence=control", "--pairs=2", "--", "sh", "-c", work]);
    let direct = &run.result("control", "command")["usage"];
    let cpu = |usage: &serde_json::Value| usage["fenced_cpu_ns"].as_f64().unwrap();
    assert!(cpu(orphaned) > cpu(direct) / 4.0, "{orphaned} {direct}");
}

#[test]
fn what_a_run_leaves_is_ended_and_noted() {
    in_each_fence(|scene, fence, choice| {
        let script = daemon(scene, "sleep 1000; :");
        let run = scene.fence(&[choice, &["--pairs=2", "--", "sh", "-c", &script]].concat());
        run.assert_measured(fence, "command");
        assert!(run.result(fence, "command")["gaps"].to_string().contains("left processes"));
    });
}

#[test]
fn a_wrappers_own_helper_is_left_alone() {
    let scene = Scene::new();
    let helper = "trap ': >ended' TERM; while kill -0 $$; do sleep 0.1; done";
    let wrapper = scene.write("wrapper", &format!("({helper}) </dev/null >/dev/null 2>&1 &\nexec \"$@\""));
    let run = scene.fence(&["--wrap", &format!("box=sh {wrapper}"), "--pairs=2", "--", "sh", "-c", "sleep 1000 &"]);
    run.assert_measured("box", "command");
    assert!(!scene.path("cwd/ended").exists());
}
