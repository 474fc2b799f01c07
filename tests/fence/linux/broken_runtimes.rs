//! Runtimes that refuse, crash or hang, played by scripts on `PATH`.

use nix::sys::signal::Signal;

use crate::leftovers::{interrupt, start};
use crate::scene::{Run, Scene, eventually};

const VERSION: &str = r#"[ "$1" = --version ] && echo bubblewrap 1.0 && exit"#;

/// A machine whose only runtime is a bubblewrap that runs `script`.
fn with_fake_runtime(script: &str) -> Scene {
    let mut scene = Scene::new();
    scene.programs = Some(scene.fake_program("bwrap", script));
    scene
}

#[test]
fn only_an_ordinary_error_before_the_worker_makes_a_runtime_unavailable() {
    let greeting = concat!("echo isoprof worker ", env!("CARGO_PKG_VERSION"));
    let cases = [
        ("echo 'no library' >&2; exit 127".to_owned(), "unavailable", "no library"),
        ("kill -SEGV $$".to_owned(), "failed", "`bwrap --version` crashed"),
        (format!("{VERSION}; echo 'not here' >&2; exit 1"), "unavailable", "not here"),
        (format!("{VERSION}; kill -SEGV $$"), "failed", "SIGSEGV"),
        (format!("{VERSION}; exit 139"), "failed", "139"),
        (format!("{VERSION}; exit 0"), "failed", "ended without an answer"),
        (format!("{VERSION}; {greeting}; exit 1"), "failed", "ended without an answer"),
        (format!("{VERSION}; {greeting}; echo rubbish; exit 1"), "failed", "rubbish"),
    ];
    for (script, status, words) in cases {
        let run = with_fake_runtime(&script).fence_within(2, &["--fence=bubblewrap", "--probe=call"]);
        run.assert_refused("bubblewrap", "call", status, words);
        assert_eq!(run.result("bubblewrap", "call")["remedy"].is_string(), status == "unavailable", "{script}");
    }
}

#[test]
fn under_all_a_crash_is_an_error_and_a_refusal_is_not() {
    for (ending, code) in [("kill -SEGV $$", 1), ("exit 1", 0)] {
        let run = with_fake_runtime(&format!("{VERSION}; {ending}")).fence_within(6, &["--fence=all", "--probe=call"]);
        assert_eq!((run.code, run.stderr.contains("bubblewrap")), (Some(code), code == 1), "{}", run.stderr);
    }
}

#[test]
fn a_signal_ends_a_runtime_that_hangs_and_all_that_it_started() {
    // The scratch directory's name makes the inner shell show as a leftover.
    let hang = r#": >hanging; /bin/sh -c '/bin/sleep 1000; :' "$TMPDIR"; :"#;
    for script in [hang.to_owned(), format!("{VERSION}; {hang}")] {
        let scene = with_fake_runtime(&script);
        let child = start(&scene, &["--fence=bubblewrap", "--probe=call"]);
        assert!(eventually(|| scene.path("cwd/hanging").exists()));
        let run = Run::of(&interrupt(child, Signal::SIGTERM));
        run.assert_refused("bubblewrap", "call", "failed", "interrupted");
        assert_eq!(run.record["partial"], true);
        scene.assert_nothing_left();
    }
}
