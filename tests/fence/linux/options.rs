//! `--seccomp-profile` and `--cpu-quota` in the container runtimes.

use serde_json::json;

use super::dockerd::Dockerd;
use super::machine::{cgroups_named, has_only_cgroup_v2, login_session, raised};
use crate::scene::{Run, Scene};
use crate::support::{is_root, need};

const QUOTA: [&str; 2] = ["--cpu-quota=50%", "--probe=call"];

fn runtimes(scene: &mut Scene) -> (Vec<&'static str>, Option<Dockerd>) {
    let dockerd = Dockerd::start();
    scene.docker_host = dockerd.as_ref().map(|dockerd| dockerd.host.clone());
    let mut fences = vec!["runc", "gvisor", "podman"];
    fences.extend(has_only_cgroup_v2().then_some("crun"));
    fences.extend(dockerd.as_ref().map(|_| "docker"));
    (fences, dockerd)
}

fn assert_throttled(run: &Run, fence: &str) {
    run.assert_measured(fence, "call");
    let shape = run.shape(fence);
    assert!(shape["gaps"].to_string().contains("a CPU quota is in force"), "{shape}");
    assert!(shape["runtime"]["departures"].to_string().contains("50ms of CPU time in every 100ms"), "{shape}");
    assert_eq!(run.record["fence"]["fences"].as_array().unwrap().len(), 2, "no cgroup fence is added");
}

#[test]
fn each_runtime_enforces_the_profile() {
    let mut scene = Scene::new();
    let (fences, _dockerd) = runtimes(&mut scene);
    let profile = json!({ "defaultAction": "SCMP_ACT_ALLOW", "Syscalls": [
        { "names": ["listen"], "action": "SCMP_ACT_ERRNO" },
        { "names": ["lseek"], "action": "SCMP_ACT_ERRNO", "includes": { "caps": ["CAP_SYS_ADMIN"] } },
    ]});
    let profile = scene.write("profile.json", &format!("\u{feff}{profile}"));
    for fence in fences {
        let run = scene.fence_briefly(&["--fence", fence, "--seccomp-profile", &profile, "--probe=tcp,io"]);
        if raised(&run, fence) {
            run.assert_refused(fence, "tcp", "denied", "not permitted");
            run.assert_measured(fence, "io");
            assert_eq!(run.shape(fence)["runtime"]["seccomp_filter"], true, "{fence}");
        }
    }
}

#[test]
fn a_stack_installs_the_profile_once() {
    let scene = Scene::new();
    let profile = scene.write("profile.json", r#"{"defaultAction": "SCMP_ACT_ALLOW"}"#);
    let run = scene.fence_briefly(&["--fence=runc+seccomp", "--seccomp-profile", &profile, "--probe=call"]);
    if raised(&run, "runc+seccomp") {
        let departures = run.shape("runc+seccomp")["runtime"]["departures"].to_string();
        assert!(departures.contains("bind mounts") && !departures.contains("seccomp"), "{departures}");
    }
}

#[test]
fn each_runtime_applies_the_quota_as_root() {
    if !need("root", is_root()) {
        return;
    }
    let mut scene = Scene::new();
    let (fences, _dockerd) = runtimes(&mut scene);
    for fence in fences {
        let run = scene.fence_briefly(&[&["--fence", fence], &QUOTA[..]].concat());
        if raised(&run, fence) {
            assert_throttled(&run, fence);
        }
    }
    assert_eq!(cgroups_named("isoprof-"), "");
}

#[test]
fn a_quota_that_a_runtime_passes_over_gives_no_figure() {
    // Without a login session, a plain user has no cgroup to give.
    let run = Scene::unprivileged().fence_briefly(&[&["--fence=podman"], &QUOTA[..]].concat());
    assert_eq!(run.result("podman", "call")["status"], "unavailable", "{}", run.stderr);
}

#[test]
fn a_login_session_gives_a_plain_user_a_cgroup_and_a_quota_and_is_left_as_it_was() {
    let Some(session) = login_session() else { return };
    let scene = Scene::new();
    let was_used_by_podman = session.join("libpod").exists();
    for fence in ["podman", "crun", "runc"] {
        let mut command = scene.command(&["fence", "--format=json", "--fence", fence, "--pairs=2"]);
        command.env("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={}/bus", session.display()));
        let run = Run::of(&command.args(QUOTA).env("XDG_RUNTIME_DIR", &session).output().unwrap());
        scene.assert_nothing_left();
        if raised(&run, fence) {
            assert_throttled(&run, fence);
        }
    }
    assert_eq!(session.join("libpod").exists(), was_used_by_podman);
}
