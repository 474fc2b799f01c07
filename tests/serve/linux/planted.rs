//! Costs that the tests plant in a server, on one side only, and the ways in which servers answer.

use crate::rig::{Served, number, serve};
use crate::scene::Scene;
use crate::support::{is_root, need};

const PYTHON: &str = "/usr/bin/python3";

/// Serves `server.py`. `None` where there is no Python.
pub fn serve_script(scene: &Scene, options: &[&str]) -> Option<Served> {
    need("python3", std::path::Path::new(PYTHON).exists()).then(|| {
        let script = scene.write("server.py", include_str!("server.py"));
        serve(scene, &[options, &["--", PYTHON, "-IS", &script, "{host}", "{port}"]].concat())
    })
}

#[test]
fn a_delay_is_recovered_and_work_shows_in_processor_time() {
    let options = ["--pairs=3", "--connections=2", "--wrap=sleeps=env DELAY_MS=20", "--wrap=works=env BURN_MS=20"];
    let Some(served) = serve_script(&Scene::new(), &options) else { return };
    let added_ms = |fence, figure| {
        let [baseline, fenced] =
            ["baseline", "fenced"].map(|side| number(served.result(fence), &format!("/{figure}/{side}_ns")));
        (fenced - baseline) / 1e6
    };
    assert!((17.0..30.0).contains(&added_ms("sleeps", "latency")), "{}", served.result("sleeps"));
    assert!(added_ms("sleeps", "cpu") < 5.0, "{}", served.result("sleeps"));
    assert!((17.0..30.0).contains(&added_ms("works", "cpu")), "{}", served.result("works"));
    // Two connections that each wait 20 ms can have no more.
    assert!(number(served.result("sleeps"), "/samples/0/fenced/rps") <= 100.0, "{}", served.result("sleeps"));
}

/// With one connection, a closed loop would see one slow request in each stall, which is fewer than one in a hundred.
#[test]
fn a_stall_shows_in_p99_and_not_in_p50() {
    let options = ["--pairs=8", "--connections=1", "--rate=250", "--wrap=stalls=env STALL_MS=40"];
    let Some(served) = serve_script(&Scene::new(), &options) else { return };
    let result = served.result("stalls");
    assert!(number(result, "/tail/fenced/p99_ns") > 25e6 && number(result, "/tail/fenced/p50_ns") < 15e6, "{result}");
    assert_eq!(result["tail"]["rate_rps"], 250.0);
}

#[test]
fn every_manner_of_answering_is_measured_without_errors() {
    for manner in ["chunked", "large", "old", "abrupt", "chatty"] {
        let setting = format!("--env=MANNER={manner}");
        let Some(served) = serve_script(&Scene::new(), &["--fence=control", "--connections=4", &setting]) else {
            return;
        };
        served.assert_measured("control");
    }
}

#[test]
fn a_command_keeps_its_user_and_gets_time_to_tidy_in_every_kind_of_fence() {
    let scene = Scene::unprivileged();
    let fences = ["namespaces+landlock+seccomp", "bubblewrap+veth"];
    let Some(served) = serve_script(&scene, &["--env=TIDIES=1", "--fence", &fences.join(",")]) else { return };
    if !fences.iter().all(|fence| served.raised(fence)) {
        return;
    }
    fences.iter().for_each(|fence| served.assert_measured(fence));
    let uid = std::os::unix::fs::MetadataExt::uid(&scene.path("cwd").metadata().unwrap());
    // Two pairs in each of them, and in the control.
    assert_eq!(std::fs::read_to_string(scene.path("cwd/tidied")).unwrap(), format!("{uid}\n").repeat(12));
}

#[test]
fn an_overlay_keeps_a_commands_writes_from_the_host() {
    let scene = Scene::new();
    let Some(served) = serve_script(&scene, &["--env=TIDIES=1", "--baseline=overlayfs", "--fence=control"]) else {
        return;
    };
    if served.raised("control") {
        served.assert_measured("control");
        assert!(!scene.path("cwd/tidied").exists());
    }
}

#[test]
fn requests_that_all_outlast_a_block_still_count() {
    let Some(served) = serve_script(&Scene::new(), &["--fence=control", "--env=DELAY_MS=600", "--connections=4"])
    else {
        return;
    };
    let rate = number(served.result("control"), "/throughput/fenced_rps");
    assert!((5.0..=4.0 / 0.6).contains(&rate), "{rate}");
}

#[test]
fn children_whose_time_the_kernel_throws_away_leave_no_figure() {
    let Some(served) = serve_script(&Scene::new(), &["--fence=control", "--env=DISOWNS=1", "--env=MANNER=old"]) else {
        return;
    };
    let result = served.result("control");
    assert!(result["cpu"].is_null() && result["gaps"].to_string().contains("SIGCHLD"), "{result}");
    assert!(result["latency"].is_object());
}

#[test]
fn a_quota_holds_the_service_to_its_share() {
    let options = ["--fence=cgroup", "--cpu-quota=60%", "--env=BURN_MS=2", "--connections=2"];
    let Some(served) = need("root", is_root()).then(|| serve_script(&Scene::new(), &options)).flatten() else { return };
    let result = served.result("cgroup");
    let share = |sample| {
        number(result, &format!("/samples/{sample}/fenced/rps"))
            * number(result, &format!("/samples/{sample}/fenced/cpu_ns"))
            / 1e9
    };
    assert!(share(0).max(share(1)) < 0.75, "{result}");
}
