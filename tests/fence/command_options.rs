//! The work that the user's command does, and the options that shape it.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use crate::scene::{Run, Scene};
use crate::support::stderr;

fn control(scene: &Scene, options: &[&str], script: &str) -> Run {
    scene.fence(&[&["--fence=control", "--pairs=2"], options, &["--", "sh", "-c", script]].concat())
}

#[test]
fn both_outputs_are_pipes_that_never_fill() {
    // FreeBSD's /dev/stdout is a device of its own, but its stat(1) describes standard input when given no file.
    let is_pipe = if cfg!(target_os = "linux") { "[ -p /dev/stdin ]" } else { "stat -f %Sp | grep -q ^p" };
    let script = &format!("({is_pipe}) <&1 && ({is_pipe}) <&2 && cat big && cat big >&2");
    let scene = Scene::new();
    scene.write("cwd/big", &"line\n".repeat(100_000));
    control(&scene, &[], script).assert_measured("control", "command");
}

#[test]
fn a_first_run_that_did_other_work_is_shown() {
    let run = control(&Scene::new(), &[], "[ -e built ] || { sleep 3; : >built; }");
    let gaps = run.result("control", "command")["gaps"].to_string();
    assert!(gaps.contains("the first run took") && gaps.contains("--prepare"), "{gaps}");
}

#[test]
fn a_late_failure_counts_the_runs_before_it_and_quotes_only_its_own() {
    let script = "echo >>count; [ $(wc -l <count) -lt 5 ] && echo fine >&2 || { echo spent >&2; exit 1; }";
    let reason = "on the host: the command failed (exit status: 1): spent; 4 earlier runs succeeded there";
    control(&Scene::new(), &[], script).assert_refused("control", "command", "failed", reason);
}

#[test]
fn a_preparation_comes_before_every_run_and_is_not_timed() {
    let scene = Scene::new();
    let preparation = "rm -rf made; dd if=/dev/zero of=/dev/null bs=32768k count=1; sleep 0.3";
    let run = control(&scene, &["--prepare", preparation], "mkdir made");
    run.assert_measured("control", "command");
    assert_eq!(run.record["fence"]["prepare"], preparation);
    let result = run.result("control", "command");
    assert!(result["host_ns"].as_f64().unwrap() < 3e8, "{result}");
    assert!(result["usage"]["host_peak_bytes"].as_u64().unwrap_or(0) < 16 << 20, "{result}");

    let failed = control(&scene, &["--prepare", "echo no >&2; exit 3"], ": >ran");
    failed.assert_refused("control", "command", "failed", "--prepare failed (exit status: 3): no");
    assert!(!scene.path("cwd/ran").exists());
}

#[test]
fn every_run_reads_the_whole_input_from_a_file_a_pipe_or_its_preparation() {
    let scene = Scene::new();
    let script = r#"[ "$(cat)" = words ]"#;
    scene.write("cwd/given", "words\n");
    let run = control(&scene, &["--input=given"], script);
    run.assert_measured("control", "command");
    assert_eq!(run.record["fence"]["input"], "given");
    control(&scene, &["--input=made", "--prepare=rm -f made; echo words >made"], script)
        .assert_measured("control", "command");

    let mut piped = scene.command(&["fence", "--format=json", "--fence=control", "--pairs=2", "--input=/dev/stdin"]);
    piped.args(["--", "sh", "-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"words\n").unwrap();
    Run::of(&child.wait_with_output().unwrap()).assert_measured("control", "command");
    scene.assert_nothing_left();
}

#[test]
fn the_input_is_not_overwritten_by_the_results() {
    let scene = Scene::new();
    scene.write("cwd/rows.csv", "kind,mine\n");
    let output = scene.command(&["fence", "--pairs=2", "--input=rows.csv", "-o", "rows.csv", "--", "cat"]).output();
    assert_eq!(output.unwrap().status.code(), Some(2));
    assert_eq!(fs::read_to_string(scene.path("cwd/rows.csv")).unwrap(), "kind,mine\n");
}

#[test]
fn every_fence_gets_the_pairs_that_were_asked_for() {
    let run = Scene::new().fence(&["--wrap=box=env", "--probe=call", "--pairs=7"]);
    for fence in ["control", "box"] {
        assert_eq!(run.result(fence, "call")["pairs"].as_array().unwrap().len(), 7);
    }
    assert_eq!(run.record["fence"]["pairs"], 7);
}

#[test]
fn wrong_usage_says_what_to_change() {
    let scene = Scene::new();
    for (args, words) in [
        ("ls -l", "isoprof fence -- ls -l"),
        ("--prepare ls --pairs 2 ls -l", "isoprof fence --prepare ls --pairs 2 -- ls -l"),
        ("--pairs 1", "from 2 to"),
        ("--pairs 5 --time 5s", "either --pairs or --time"),
        ("--pairs 5 --protocol lmbench", "paired protocol"),
        ("--prepare true", "give one after --"),
        ("--input missing -- cat", "cannot read --input missing"),
        ("--input . -- cat", "is a directory"),
        ("--baseline rnuc", "did you mean runc"),
    ] {
        let output = scene.command(&["fence"]).args(args.split(' ')).output().unwrap();
        assert!(output.status.code() == Some(2) && stderr(&output).contains(words), "{args}: {output:?}");
    }
}
