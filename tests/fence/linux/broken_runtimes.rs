//! Runtimes that refuse, crash or hang, played by scripts on `PATH`.

use std::process::{Command, Stdio};

use nix::sys::signal::Signal;

use crate::leftovers::interrupt;
use crate::scene::{Run, Scene, eventually, slowdown};

const VERSION: &str = r#"[ "$1" = --version ] && echo bubblewrap 1.0 && exit"#;

/// `isoprof fence`, on a machine whose only runtime is a bubblewrap that runs `script`.
fn with_fake_runtime(scene: &Scene, script: &str, args: &[&str]) -> Command {
    let mut command = scene.command(&["fence", "--format=json", "--probe=call"]);
    command.args(args).env("PATH", scene.fake_program("bwrap", script));
    command
}

fn run_briefly(scene: &Scene, script: &str, fence: &str, millis: u32) -> Run {
    let time = format!("--time={}ms", millis * slowdown());
    let output = with_fake_runtime(scene, script, &["--fence", fence, &time]).output().unwrap();
    scene.assert_nothing_left();
    Run::of(&output)
}

#[test]
fn only_an_ordinary_error_before_the_worker_makes_a_runtime_unavailable() {
    let scene = Scene::new();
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
        let run = run_briefly(&scene, &script, "bubblewrap", 500);
        run.assert_refused("bubblewrap", "call", status, words);
        assert_eq!(run.result("bubblewrap", "call")["remedy"].is_string(), status == "unavailable", "{script}");
    }
}

#[test]
fn under_all_a_crash_is_an_error_and_a_refusal_is_not() {
    let scene = Scene::new();
    for (ending, code) in [("kill -SEGV $$", 1), ("exit 1", 0)] {
        let run = run_briefly(&scene, &format!("{VERSION}; {ending}"), "all", 1500);
        assert_eq!((run.code, run.stderr.contains("bubblewrap")), (Some(code), code == 1), "{}", run.stderr);
    }
}

#[test]
fn a_signal_ends_a_runtime_that_hangs_and_all_that_it_started() {
    let scene = Scene::new();
    // The scratch directory's name makes the inner shell show as a leftover.
    let hang = r#": >hanging; /bin/sh -c '/bin/sleep 1000; :' "$TMPDIR"; :"#;
    for script in [hang.to_owned(), format!("{VERSION}; {hang}")] {
        let mut command = with_fake_runtime(&scene, &script, &["--fence=bubblewrap", "--time=1h"]);
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        assert!(eventually(|| scene.path("cwd/hanging").exists()));
        let run = Run::of(&interrupt(child, Signal::SIGTERM));
        run.assert_refused("bubblewrap", "call", "failed", "interrupted");
        assert_eq!(run.record["partial"], true);
        scene.assert_nothing_left();
        std::fs::remove_file(scene.path("cwd/hanging")).unwrap();
    }
}
