//! The built-in server, which needs no privilege and no other program.
#![cfg(not(target_os = "macos"))]

use crate::rig::{number, serve};
use crate::scene::{Scene, time};
use crate::support::stderr;

#[test]
fn it_is_measured_on_a_fresh_machine_without_root() {
    let mut scene = Scene::unprivileged();
    scene.programs = Some("/nonexistent".to_owned());
    let served = serve(&scene, &[]);
    assert_eq!(served.code, Some(0), "{}", served.stderr);
    assert_eq!((&served.service()["parcel"], &served.service()["baseline"]), (&().into(), &"host".into()));
    let fence = if cfg!(target_os = "freebsd") { "capsicum" } else { "seccomp" };
    served.assert_measured("control");
    served.assert_measured(fence);
    assert!(!served.shape(fence)["proof"].as_array().unwrap().is_empty());
    let mut results = served.service()["results"].as_array().unwrap().iter();
    assert!(results.any(|result| result["status"] == "unavailable" && result["remedy"].is_string()));
}

#[test]
fn every_load_is_answered_with_and_without_keepalive() {
    let scene = Scene::new();
    for load in [&["--load=connect"][..], &["--no-keepalive"], &["--load=http:/a b", "--connections=1"]] {
        serve(&scene, &[&["--fence=control"], load].concat()).assert_measured("control");
    }
}

#[test]
fn a_rate_that_cannot_be_sustained_gives_no_tail() {
    let served = serve(&Scene::new(), &["--fence=control", "--rate=10000000", "--budget=p99=1s"]);
    served.assert_measured("control");
    assert!(served.result("control")["tail"].is_null());
    assert!(served.stderr.contains("lower --rate") && served.code == Some(1), "{}", served.stderr);
}

#[test]
fn a_client_of_the_users_is_timed_as_a_whole() {
    let scene = Scene::new();
    let served = serve(&scene, &["--fence=control", "--load-command", "echo {host}:{port} >> asked; sleep 0.05"]);
    let result = served.result("control");
    assert!(number(result, "/client/fenced_ns") > 45e6 && result["latency"].is_null(), "{result}");
    let asked = std::fs::read_to_string(scene.path("cwd/asked")).unwrap();
    assert!(asked.lines().all(|line| line.parse::<std::net::SocketAddr>().is_ok()), "{asked}");

    let refused = serve(&scene, &["--fence=control", "--load-command", "echo no such table >&2; exit 7"]);
    refused.assert_failed("control", &["exit status: 7", "no such table"]);
}

#[test]
fn the_next_of_many_instances_has_a_cost() {
    // FreeBSD's resident sets count the whole program for each, and a hundred would not fit in a small machine.
    let count = if cfg!(target_os = "freebsd") { 20.0 } else { 100.0 };
    let served = serve(&Scene::new(), &["--fence=control", &format!("--instances={count}")]);
    let crowd = &served.result("control")["instances"];
    assert_eq!(crowd["count"].as_f64(), Some(count), "{}", served.stderr);
    let (next, total) = (number(crowd, "/next_bytes"), number(crowd, "/total_bytes"));
    assert!(next > 20e3 && (0.5..2.0).contains(&(count * next / total)), "{crowd}");
}

#[test]
fn fence_points_to_serve_when_its_command_never_ends() {
    let output = Scene::new().command(&["fence", "--fence=control", &time(4), "--", "sleep", "1000"]).output().unwrap();
    assert!(stderr(&output).contains("isoprof serve"), "{output:?}");
}
