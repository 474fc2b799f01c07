//! `--wrap` and `--worker`, with wrappers that behave and wrappers that do not.

use crate::scene::Scene;

#[test]
fn a_wrapper_that_isolates_nothing_is_measured_and_flagged() {
    let scene = Scene::new();
    let banner = scene.write("banner", r#"printf 'Welcome to\nthe far side'; exec "$@""#);
    let run = scene.fence_within(2, &["--wrap", &format!("plain=sh {banner}"), "--probe", "io"]);
    run.assert_measured("plain", "io");
    let gaps = run.shape("plain")["gaps"].to_string();
    assert!(gaps.contains("isolates nothing") && gaps.contains("Welcome to the far side"), "{gaps}");
    assert_eq!(run.code, Some(0));
}

#[test]
fn worker_names_the_program_on_the_far_side() {
    let scene = Scene::new();
    let far =
        scene.write("far", &format!(r#"[ "$1" = /far/isoprof ] && exec {} "$2""#, scene.path("isoprof").display()));
    let run =
        scene.fence_within(2, &["--wrap", &format!("far=sh {far}"), "--worker", "/far/isoprof", "--probe", "call"]);
    run.assert_measured("far", "call");
}

#[test]
fn a_worker_on_another_machine_is_marked() {
    let scene = Scene::new();
    // Such a worker has another boot, and cannot reach the scratch directory.
    let script = r#"sed -u 's|"dir":"/|&nowhere/|' | "$@" | sed -u 's|"boot":"|&another|'"#;
    let run = scene.fence_within(2, &["--wrap", &format!("far=sh {}", scene.write("far", script)), "--probe", "io"]);
    run.assert_measured("far", "io");
    let gaps = run.shape("far")["gaps"].to_string();
    assert!(gaps.contains("do not share a CPU") && gaps.contains("out of reach"), "{gaps}");
    assert_eq!(run.shape("far")["shares_host_cpu"], false);
}

#[test]
fn a_wrapper_that_only_relays_has_no_idle_memory() {
    let scene = Scene::new();
    // The worker is orphaned, as if a daemon had started it.
    let relay = r#"exec 3<&0 4>&1; ("$@" <&3 &) | cat >&4"#;
    for (script, is_weighed) in [(relay, false), (r#""$@" | cat"#, true)] {
        let wrap = format!("box=sh {}", scene.write("wrapper", script));
        let run = scene.fence_within(2, &["--wrap", &wrap, "--probe", "call"]);
        run.assert_measured("box", "call");
        let shape = run.shape("box");
        assert_eq!(shape["gaps"].to_string().contains("does not descend"), !is_weighed, "{shape}");
        assert!(is_weighed || shape["idle_memory_bytes"].is_null());
    }
}

#[test]
fn a_broken_wrapper_gets_a_reason_and_the_other_results_are_kept() {
    let scene = Scene::new();
    let cases = [
        ("echo 'no such container' >&2; exit 3", "(exit status: 3): no such container"),
        ("while :; do sleep 1; done", "no answer"),
        ("yes", "noise"),
        (r#""$@" | while read -r line; do echo "$line"; echo chatter; done"#, "noise in place of an answer: chatter"),
        ("echo 'isoprof worker 0.0.0'; cat >/dev/null", "the worker is isoprof 0.0.0"),
        (r#"for n in 1 2 3 4; do read -r line; printf '%s\n' "$line"; done | "$@""#, "ended without an answer"),
    ];
    for (script, reason) in cases {
        let wrap = format!("bad=sh {}", scene.write("wrapper", script));
        let run = scene.fence_within(3, &["--wrap", &wrap, "--probe", "call"]);
        run.assert_refused("bad", "call", "failed", reason);
        run.assert_measured("control", "call");
        assert_eq!(run.code, Some(1));
    }
    let run = scene.fence_within(1, &["--wrap", "bad=no-such-program", "--probe", "call"]);
    run.assert_refused("bad", "call", "unavailable", "no program no-such-program");
}
