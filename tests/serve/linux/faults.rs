//! A service that goes wrong is `failed`, and never a fast result.

use super::planted::serve_script;
use crate::rig::{number, serve};
use crate::scene::Scene;

#[test]
fn a_service_that_exits_or_cannot_start_is_told_with_its_last_words() {
    let scene = Scene::new();
    let served = serve(&scene, &["--fence=seccomp", "--", "sh", "-c", "printf 'bad \\033[2J port {port}' >&2; exit 3"]);
    served.assert_failed("control", &["exit status: 3", "its last output: bad"]);
    served.assert_failed("seccomp", &["in the baseline"]);
    assert!(!served.stderr.contains('\x1b') && served.stderr.lines().count() == 1, "{}", served.stderr);
    serve(&scene, &["--fence=control", "--", "no-such-program", "{port}"])
        .assert_failed("control", &["cannot run no-such"]);
}

#[test]
fn a_service_that_never_listens_is_ended_with_all_that_it_started() {
    let scene = Scene::new();
    let script = format!("echo waiting for {{port}}; setsid sh -c 'sleep 999; : {}' & wait", scene.scratch().display());
    let served = serve(&scene, &["--fence=control", "--time=2s", "--", "sh", "-c", &script]);
    served.assert_failed("control", &["did not listen", "waiting for"]);
}

#[test]
fn wrong_answers_fail_only_the_fence_that_gives_them() {
    let faults =
        [("status", "status 500"), ("short", "cut short"), ("reset", "connection"), ("crash", "out of widgets")];
    let mut options = faults.map(|(fault, _)| format!("--wrap={fault}=env FAULT={fault}")).to_vec();
    options.push("--wrap=missing=env MANNER=missing".to_owned());
    let Some(served) = serve_script(&Scene::new(), &Vec::from_iter(options.iter().map(String::as_str))) else { return };
    served.assert_measured("control");
    served.assert_failed("missing", &["status 404"]);
    for (fence, cause) in faults {
        served.assert_failed(fence, &[cause]);
    }
    assert!(number(served.result("status"), "/errors") > 0.0);
}

#[test]
fn a_service_that_leaves_its_namespace_for_the_background_is_told_what_to_do() {
    let served =
        serve(&Scene::new(), &["--baseline=namespaces", "--fence=control", "--", "sh", "-c", "sleep {port} &"]);
    if served.raised("control") {
        served.assert_failed("control", &["exit status: 0"]);
        assert!(served.stderr.contains("keep it in the foreground"), "{}", served.stderr);
    }
}

/// A relay accepts the connection and closes it, which is all that a bare connection asks of a service.
#[test]
fn a_relay_does_not_answer_for_a_service_that_is_out_of_its_reach() {
    let scene = Scene::new();
    let binary = scene.path("isoprof").display().to_string();
    let options = ["--fence=slirp4netns", "--load=connect", "--time=8s", "--", &binary, "__server", "127.0.0.1:{port}"];
    let served = serve(&scene, &options);
    if served.raised("slirp4netns") {
        served.assert_failed("slirp4netns", &["listens only on 127.0.0.1:", "must listen on 0.0.0.0"]);
    }
}

#[test]
fn a_start_that_hangs_once_behind_a_relay_is_made_again_and_not_timed() {
    const HANGS_ONCE: &str = "
import os, signal, socket, sys
if 'tap0' in dict(socket.if_nameindex()).values() and not os.path.exists('hung'):
    open('hung', 'x').close()
    with socket.create_server((sys.argv[2], int(sys.argv[3]))):
        signal.pause()
os.execv(sys.executable, [sys.executable, '-IS', *sys.argv[1:]])";
    let scene = Scene::new();
    let server = scene.write("server.py", include_str!("server.py"));
    let options = ["--fence=slirp4netns", "--", "/usr/bin/python3", "-c", HANGS_ONCE, &server, "{host}", "{port}"];
    let served = serve(&scene, &options);
    if served.raised("slirp4netns") {
        served.assert_measured("slirp4netns");
        assert!(scene.path("cwd/hung").exists());
    }
}
