//! What only the baseline has is never laid to the fence, and is never hidden.

use super::machine::raised;
use crate::scene::Scene;
use crate::support::{is_root, need, need_programs};

#[test]
fn a_runtimes_filter_is_told_even_if_the_baseline_has_one_too() {
    let scene = Scene::new();
    let profile = scene.write(
        "profile.json",
        r#"{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["acct"], "action": "SCMP_ACT_ERRNO"}]}"#,
    );
    let run = scene.fence(&[
        "--baseline=runc",
        "--fence=control",
        "--seccomp-profile",
        &profile,
        "--probe=call",
        "--pairs=2",
    ]);
    if raised(&run, "control") {
        assert_eq!(run.shape("control")["runtime"]["seccomp_filter"], true);
    }
}

#[test]
fn a_layer_of_the_baselines_is_not_among_the_fences() {
    let run =
        Scene::new().fence(&["--baseline=seccomp", "--fence=overlayfs", "--probe=open", "--explain", "--pairs=12"]);
    if raised(&run, "overlayfs") {
        let layers = run.explanation()["layers"].to_string();
        assert!(layers.contains("overlayfs") && !layers.contains("seccomp"), "{layers}");
    }
}

#[test]
fn a_quota_on_the_baseline_alone_shows_its_stalls() {
    if !need("root", is_root()) {
        return;
    }
    let run = Scene::new().fence(&[
        "--baseline=cgroup",
        "--cpu-quota=10%",
        "--fence=landlock",
        "--probe=compute",
        "--pairs=2",
    ]);
    if raised(&run, "landlock") {
        assert!(
            run.result("landlock", "compute")["overhead_pct"].as_f64() < Some(-50.0),
            "{}",
            run.result("landlock", "compute")
        );
    }
}

#[test]
fn a_baseline_that_breaks_after_it_has_worked_has_failed() {
    if !need_programs(&["bwrap"]) {
        return;
    }
    let mut scene = Scene::new();
    let (real, count) = (which::which("bwrap").unwrap(), scene.path("count"));
    let script = format!("echo >>{0}; [ $(wc -l <{0}) -lt 16 ] && exec {1} \"$@\"", count.display(), real.display());
    scene.programs = Some(format!("{}:/usr/bin:/bin", scene.fake_program("bwrap", &script)));
    let run = scene.fence(&["--baseline=bubblewrap", "--fence=seccomp", "--probe=call", "--pairs=20"]);
    run.assert_refused("seccomp", "call", "failed", "in the baseline");
}
