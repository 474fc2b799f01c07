//! `isoprof fence -- COMMAND`.

use crate::scene::{Scene, time};

#[test]
fn a_command_is_announced_and_has_its_time_and_memory() {
    let scene = Scene::new();
    let dd = ["dd", "if=/dev/zero", "of=/dev/null", "bs=32768k", "count=4"];
    let run = scene.fence(&[&["--fence", "control", &time(3), "--"][..], &dd].concat());
    assert!(run.stderr.contains("dd will run many times"), "{}", run.stderr);
    run.assert_measured("control", "command");
    let usage = &run.result("control", "command")["usage"];
    assert!(usage["fenced_cpu_ns"].as_f64().unwrap() > 0.0);
    assert!((16 << 20..48 << 20).contains(&usage["fenced_peak_bytes"].as_u64().unwrap()), "{usage}");
}

#[test]
fn a_command_that_fails_on_either_side_is_reported_and_not_timed() {
    let script = r#"[ -z "$INSIDE" ] || { echo "no luck" >&2; exit 7; }"#;
    let scene = Scene::new();
    let run = scene.fence(&["--wrap", "box=env INSIDE=1", &time(2), "--", "sh", "-c", script]);
    run.assert_refused("box", "command", "failed", "inside the fence: the command failed (exit status: 7): no luck");
    run.assert_measured("control", "command");
    assert_eq!(run.code, Some(1));
    let run = scene.fence(&["--fence", "control", &time(2), "--", "no-such-program"]);
    run.assert_refused("control", "command", "failed", "on the host: cannot find no-such-program");
}

#[test]
fn a_command_that_never_ends_is_ended() {
    let scene = Scene::new();
    let script = format!("sleep 1000; : {}", scene.scratch().display());
    let run = scene.fence(&["--fence", "control", &time(3), "--", "sh", "-c", &script]);
    run.assert_refused("control", "command", "failed", "--time");
}

#[test]
#[cfg(target_os = "freebsd")]
fn a_command_keeps_its_callers_cpus() {
    let scene = Scene::new();
    let script = "cpuset -g -p $$ | sed 's/.*://' >$0";
    scene
        .fence(&["--fence", "control", &time(2), "--", "sh", "-c", script, "inside"])
        .assert_measured("control", "command");
    assert!(std::process::Command::new("sh").args(["-c", script]).arg(scene.path("ours")).status().unwrap().success());
    let [inside, ours] = ["cwd/inside", "ours"].map(|name| std::fs::read_to_string(scene.path(name)).unwrap());
    assert!(!ours.is_empty() && inside == ours, "{inside} {ours}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_command_keeps_its_callers_cpus_and_has_no_terminal() {
    let scene = Scene::new();
    let script = "grep Cpus_allowed_list /proc/self/status > cpus && [ $(ps -o sid= -p $$) = $$ ]";
    scene.fence(&["--fence", "control", &time(2), "--", "sh", "-c", script]).assert_measured("control", "command");
    let [inside, ours] = [scene.path("cwd/cpus"), "/proc/self/status".into()].map(std::fs::read_to_string);
    assert!(ours.unwrap().contains(&inside.unwrap()));
}
