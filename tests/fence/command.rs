//! `isoprof fence -- COMMAND`.

use crate::scene::{Run, Scene, slowdown, time};
use crate::support::{need, need_programs};

#[test]
fn a_command_is_announced_and_has_its_time_and_memory() {
    let scene = Scene::new();
    let dd = ["--fence=control", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=32768k", "count=4"];
    let run = scene.fence_within(4, &dd);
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
    scene.write("cwd/notes", "");
    for (program, reason) in [
        ("no-such-program", "on the host: cannot find no-such-program"),
        ("LANG=C", "put env before it"),
        ("./notes", "./notes is not an executable file"),
    ] {
        scene
            .fence_within(2, &["--fence", "control", "--", program])
            .assert_refused("control", "command", "failed", reason);
    }
}

#[test]
fn what_a_fresh_fence_pays_once_shows_in_the_first_run() {
    let scene = Scene::new();
    let wrap = format!("box=sh {}", scene.write("wrapper", r#"touch cold; INSIDE=1 exec "$@""#));
    let script = r#"if [ -n "$INSIDE" ] && [ -e cold ]; then rm cold; sleep 0.5; fi"#;
    let has_first_run = |run: &Run| run.result("box", "command")["first_run"].is_object();
    let run = scene.fence_until(12, &["--wrap", &wrap, "--", "sh", "-c", script], has_first_run);
    run.assert_measured("box", "command");
    let result = run.result("box", "command");
    assert!(result["first_run"]["fenced_ns"].as_f64().unwrap() >= 4e8, "{result}");
    assert!(result["fenced_ns"].as_f64() < result["first_run"]["fenced_ns"].as_f64(), "{result}");
}

#[test]
fn fewer_cpus_inside_are_seen_and_named_as_the_cause() {
    let confine = if cfg!(target_os = "linux") { ["taskset", "-c"] } else { ["cpuset", "-l"] };
    if !need("second-cpu", std::thread::available_parallelism().unwrap().get() > 1) || !need_programs(&confine[..1]) {
        return;
    }
    // It stands for work that is slower on one CPU, whatever else keeps this machine busy.
    let has_several = if cfg!(target_os = "linux") { "[ $(nproc) -gt 1 ]" } else { "cpuset -g -p $$ | grep -q ," };
    let script = format!("{has_several} || sleep 0.{}", if slowdown() > 1 { 5 } else { 1 });
    let wrap = format!("one={} 0", confine.join(" "));
    let run =
        Scene::new().fence_until(12, &["--wrap", &wrap, "--explain", "--", "sh", "-c", &script], Run::names_a_cause);
    assert_eq!((run.inside("one", "allowed cpus"), &run.shape("one")["shares_host_cpu"]), (Some("0"), &false.into()));
    let explanation = run.explanation();
    assert_eq!(explanation["cause"], "cpu-set", "{explanation}");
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
        .fence_within(2, &["--fence", "control", "--", "sh", "-c", script, "inside"])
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
    scene.fence_within(2, &["--fence", "control", "--", "sh", "-c", script]).assert_measured("control", "command");
    let [inside, ours] = [scene.path("cwd/cpus"), "/proc/self/status".into()].map(std::fs::read_to_string);
    assert!(ours.unwrap().contains(&inside.unwrap()));
}
