//! Arguments as people type them, and the commands that describe the program and the machine.

use crate::scene::{Run, Scene};
use crate::support::stderr;

#[test]
fn wrong_usage_exits_2_and_says_what_to_type() {
    let scene = Scene::new();
    let cases: [(&[&str], &str); 14] = [
        (&["--fence", "secomp"], "did you mean seccomp?"),
        (&["--probe", "sycall"], "did you mean syscall?"),
        (&["--fence", "seccomp+"], "there is no fence ''"),
        (&["--fence", "seccomp+seccomp"], "twice"),
        (&["--time", "soon"], "such as 30s"),
        (&["--time", "0"], "more than zero"),
        (&["--cpu-quota", "0.5%"], "such as 50%"),
        (&["--cpu-quota", "2"], "200% for two"),
        (&["--wrap", "firejail --net=none"], "name first"),
        (&["--wrap", "control=env"], "is taken"),
        (&["--worker", "/bin/isoprof"], "needs --wrap"),
        (&["--protocol", "capbench", "--probe", "pipe"], "io probe alone"),
        (&["--probe", "command"], "after --"),
        (&["--jail-profile", "minimall"], "did you mean minimal?"),
    ];
    for (args, advice) in cases {
        let output = scene.command(&["fence"]).args(args).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{args:?}");
        assert!(stderr(&output).contains(advice) && output.stdout.is_empty(), "{args:?}: {output:?}");
    }
}

#[test]
fn case_spaces_and_repeats_change_nothing() {
    let run = Scene::new()
        .fence_within(1, &["--fence", " Control, ", "--probe", "Page_Fault, page-fault,", "--margin", "2 %"]);
    assert_eq!(run.record["fence"]["results"].as_array().unwrap().len(), 1);
    run.assert_measured("control", "page-fault");
    assert_eq!(run.record["fence"]["margin_pct"], 2.0);
}

#[test]
fn another_systems_fence_is_unavailable_and_the_rest_is_kept() {
    let (fence, system) = if cfg!(target_os = "linux") { ("jail", "FreeBSD") } else { ("seccomp", "Linux") };
    let run = Scene::new().fence_within(1, &["--fence", fence, "--probe", "call"]);
    run.assert_refused(fence, "call", "unavailable", system);
    run.assert_measured("control", "call");
    assert_eq!(run.code, Some(1));
}

#[test]
fn host_describes_the_machine_and_has_a_remedy_for_each_missing_fence() {
    let scene = Scene::unprivileged();
    let run = Run::of(&scene.command(&["host", "--format", "json"]).output().unwrap());
    scene.assert_nothing_left();
    assert_eq!(run.code, Some(0), "{}", run.stderr);
    let kernel = std::process::Command::new("uname").arg("-r").output().unwrap().stdout;
    assert_eq!(run.record["host"]["kernel"], String::from_utf8(kernel).unwrap().trim());
    assert_eq!(run.record["host"]["os"], std::env::consts::OS);
    // No plain user has a jail, and no test has Docker at its default address.
    let missing: Vec<_> = run.record["offers"].as_array().unwrap().iter().filter(|o| o["available"] == false).collect();
    assert!(missing.iter().any(|offer| offer["fence"] == "docker" || offer["fence"] == "jail"));
    assert!(missing.iter().all(|offer| offer["reason"].is_string() && offer["remedy"].is_string()), "{missing:?}");
}

#[test]
fn the_manual_and_completions_cover_every_command() {
    let scene = Scene::new();
    for args in [&["man"][..], &["completions", "bash"], &["completions", "zsh"], &["completions", "fish"]] {
        let text = String::from_utf8(scene.command(args).output().unwrap().stdout).unwrap().replace('\\', "");
        for word in ["weigh-in", "clean", "jail-profile", "pkg-repo", "budget"] {
            assert!(text.contains(word), "{args:?} lacks {word}");
        }
    }
}
