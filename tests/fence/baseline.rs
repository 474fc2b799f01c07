//! `--baseline`: a fence in the host's place.

use std::fs;

use crate::scene::Scene;
use crate::support::need;

const WRAPS: [&str; 2] = ["--wrap=base=env PLACE=base", "--wrap=box=env PLACE=box"];

#[test]
fn nothing_runs_on_the_host_and_the_control_is_the_baseline_twice() {
    let scene = Scene::new();
    let script = r#": >>"ran-${PLACE:-host}""#;
    let run = scene.fence(&[&WRAPS[..], &["--baseline=base", "--pairs=2", "--", "sh", "-c", script]].concat());
    assert_eq!(run.record["fence"]["baseline"], "base");
    let results = run.record["fence"]["results"].as_array().unwrap();
    assert_eq!(Vec::from_iter(results.iter().map(|result| &result["fence"])), ["control", "box"]);
    run.assert_measured("control", "command");
    run.assert_measured("box", "command");
    let ran_in = |place: &str| scene.path(&format!("cwd/ran-{place}")).exists();
    assert_eq!(["host", "base", "box"].map(ran_in), [false, true, true]);
}

#[test]
fn a_failure_of_the_baseline_is_not_laid_to_the_fence() {
    let scene = Scene::new();
    let run = scene.fence(&["--wrap=base=false", WRAPS[1], "--baseline=base", "--pairs=2", "--probe=call"]);
    run.assert_refused("box", "call", "failed", "in the baseline base: the worker ended");
    let script = r#"[ "$PLACE" != base ]"#;
    let run = scene.fence(&[&WRAPS[..], &["--baseline=base", "--pairs=2", "--", "sh", "-c", script]].concat());
    run.assert_refused("box", "command", "failed", "in the baseline base: the command failed");
}

#[test]
fn every_view_names_the_baseline_and_gives_the_host_no_figure() {
    let scene = Scene::new();
    let options = ["--baseline=base", "--pairs=3", "--probe=call,syscall", "--", "true"];
    let run = scene.fence(&[&WRAPS[..], &options].concat());
    let record = scene.write("run.json", &run.record.to_string());
    let shown = |options: &[&str]| {
        String::from_utf8(scene.command(&["report", &record]).args(options).output().unwrap().stdout).unwrap()
    };
    let markdown = shown(&["--format=markdown", "--details"]);
    assert!(markdown.contains("Overhead over the baseline") && markdown.contains("the baseline base against itself"));
    let html = shown(&["--format=html"]);
    for page in [&markdown, &html] {
        for claim in ["Overhead over the host", "of the host", "on the host", "host CPU", "plain process", "| host"] {
            assert!(!page.contains(claim), "{claim} in {page}");
        }
    }
    let csv = shown(&["--format=csv"]);
    assert!(csv.lines().next().unwrap().contains(",baseline,") && csv.lines().nth(1).unwrap().contains(",base,"));
}

#[test]
fn diff_withholds_a_change_when_the_baseline_preparation_or_input_differs() {
    let scene = Scene::new();
    let record = scene.fence(&[WRAPS[1], "--pairs=2", "--probe=call", "--", "true"]).record;
    let old = scene.write("old.json", &record.to_string());
    let reason_with = |field: &str| {
        let mut changed = record.clone();
        changed["fence"][field] = "other".into();
        fs::write(scene.path("new.json"), changed.to_string()).unwrap();
        let output = scene.command(&["diff", "--format=csv", &old]).arg(scene.path("new.json")).output().unwrap();
        let rows = String::from_utf8(output.stdout).unwrap();
        let row = rows.lines().find(|row| row.contains("box,command"));
        row.map_or_else(|| String::from_utf8_lossy(&output.stderr).into_owned(), str::to_owned)
    };
    assert!(!reason_with("unknown").contains("differen"));
    for (field, words) in
        [("baseline", "different baselines"), ("prepare", "differently"), ("input", "different inputs")]
    {
        let reason = reason_with(field);
        assert!(reason.contains(words), "{field}: {reason}");
    }
}

#[test]
fn one_real_fence_is_timed_against_another() {
    let pairs: &[_] = if cfg!(target_os = "linux") {
        &[("runc", "podman"), ("namespaces", "namespaces+seccomp")]
    } else {
        &[("jail", "jail+capsicum"), ("capsicum", "jail")]
    };
    for (baseline, fence) in pairs {
        let scene = Scene::new();
        let run = scene.fence(&["--baseline", baseline, "--fence", fence, "--probe=syscall", "--pairs=2"]);
        if !need(fence, run.result(fence, "syscall")["status"] != "unavailable") {
            continue;
        }
        run.assert_measured("control", "syscall");
        run.assert_measured(fence, "syscall");
        assert!(!run.shape("control")["proof"].as_array().unwrap().is_empty(), "the baseline proves itself");
        assert_eq!(run.inside(fence, "pid namespace"), None, "both sides have one");
    }
}
