//! The real container runtimes.

use super::dockerd::Dockerd;
use super::machine::{cgroups_named, has_only_cgroup_v2, raised};
use crate::leftovers::interrupt_at_random;
use crate::scene::{NOBODY, Run, Scene};
use crate::support::{is_root, need, need_programs};

fn measure(scene: &Scene, fence: &str) -> Option<Run> {
    let run = scene.fence_briefly(&["--fence", fence, "--probe", "io,open,tcp,spawn"]);
    raised(&run, fence).then_some(())?;
    ["io", "open", "tcp", "spawn"].iter().for_each(|probe| run.assert_measured(fence, probe));
    let shape = run.shape(fence);
    assert!(shape["proof"].to_string().contains("out of sight"), "{shape}");
    assert!(shape["settings"]["version"].as_str().unwrap().contains('.'), "{shape}");
    assert!(run.inside(fence, "root directory").is_some());
    assert_eq!(shape["container_runtime"], fence != "bubblewrap");
    let runtime = &shape["runtime"];
    assert_eq!(runtime["rootless"], scene.is_unprivileged(), "{runtime}");
    let has_an_engine = matches!(fence, "podman" | "docker");
    assert_eq!(runtime["seccomp_filter"], has_an_engine, "{runtime}");
    assert_eq!(runtime["departures"].to_string().contains("--network=none"), has_an_engine || fence == "gvisor");
    assert_eq!(cgroups_named("isoprof-"), "");
    Some(run)
}

fn holds_memory(run: &Run, fence: &str) -> bool {
    run.shape(fence)["idle_memory_bytes"].as_u64().unwrap() > 100_000
}

#[test]
fn bubblewrap_and_runc_have_no_filter_as_root_or_a_plain_user() {
    for scene in [Scene::new, Scene::unprivileged] {
        let scene = scene();
        for fence in ["bubblewrap", "runc"] {
            if let Some(run) = measure(&scene, fence) {
                assert!(run.inside(fence, "seccomp filters").is_none() && holds_memory(&run, fence));
            }
        }
    }
}

#[test]
fn gvisor_has_a_kernel_of_its_own() {
    if let Some(run) = measure(&Scene::new(), "gvisor") {
        assert!(run.inside("gvisor", "kernel").is_some() && holds_memory(&run, "gvisor"));
        assert!(run.shape("gvisor")["settings"]["platform"].is_string());
        let runtime = &run.shape("gvisor")["runtime"];
        assert!(runtime["platform"].is_string() && runtime["files"].to_string().contains("own writable root"));
    }
}

#[test]
fn podman_has_its_filter_as_root_or_a_plain_user() {
    for scene in [Scene::new, Scene::unprivileged] {
        if let Some(run) = measure(&scene(), "podman") {
            assert!(run.inside("podman", "seccomp filters").is_some() && holds_memory(&run, "podman"));
            assert_eq!(run.inside("podman", "file system"), Some("overlay"));
        }
    }
}

#[test]
fn explain_raises_podmans_own_profile_alone() {
    // Slow under any filter, so that a busy machine cannot hide the cause.
    let script = "grep -q 'Seccomp:.0' /proc/self/status || sleep 0.1";
    let run =
        Scene::new().fence_until(24, &["--fence", "podman", "--explain", "--", "sh", "-c", script], Run::names_a_cause);
    if raised(&run, "podman") {
        let explanation = run.explanation();
        assert_eq!(explanation["cause"], "seccomp", "{explanation}");
        assert!(explanation["layers"][0]["stand_in"].as_str().unwrap().contains("seccomp.json"), "{explanation}");
    }
}

#[test]
fn podman_leaves_nothing_without_a_login_session_under_the_longest_tmpdir() {
    let scene = Scene::unprivileged();
    let mut tmp = scene.scratch().join("x".repeat(29)).into_os_string().into_string().unwrap();
    tmp.truncate(29);
    std::fs::create_dir(&tmp).unwrap();
    std::fs::set_permissions(&tmp, std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
    let mut command = scene.command(&["fence", "--format=json", "--fence=podman", "--probe=call", "--pairs=2"]);
    let run = Run::of(&command.env_remove("XDG_RUNTIME_DIR").env("TMPDIR", &tmp).output().unwrap());
    if raised(&run, "podman") {
        run.assert_measured("podman", "call");
    }
    std::fs::remove_dir(tmp).expect("it is empty");
    scene.assert_nothing_left();
}

#[test]
fn a_fence_that_a_runtime_forbids_inside_it_is_laid_to_the_runtime() {
    let scene = Scene::new();
    if need("root", is_root()) && need_programs(&["bwrap"]) {
        let run = scene.fence_briefly(&["--fence", "bubblewrap+cgroup,bubblewrap", "--cpu-quota=50%", "--probe=call"]);
        let remedy = run.result("bubblewrap+cgroup", "call")["remedy"].to_string();
        assert!(remedy.contains("the runtime does not allow that"), "{remedy}");
        assert!(
            run.record["fence"]["gaps"]
                .to_string()
                .contains("--cpu-quota shapes the cgroup fence and container runtimes, but not bubblewrap")
        );
    }
}

#[test]
fn crun_is_unavailable_in_its_own_words_on_hybrid_cgroups() {
    if need_programs(&["crun"]) {
        let run = Scene::new().fence_briefly(&["--fence", "crun", "--probe", "call"]);
        if std::path::Path::new("/sys/fs/cgroup/unified").exists() {
            run.assert_refused("crun", "call", "unavailable", "hybrid");
            assert!(run.code == Some(1) && run.result("crun", "call")["remedy"].is_string());
        } else if raised(&run, "crun") {
            run.assert_measured("crun", "call");
        }
    }
}

#[test]
fn crun_runs_as_root_or_a_plain_user_where_it_runs_at_all() {
    if need("cgroup-v2", has_only_cgroup_v2()) {
        for scene in [Scene::new, Scene::unprivileged] {
            measure(&scene(), "crun");
        }
    }
}

#[test]
fn all_fences_are_tried_and_one_that_is_missing_is_no_failure() {
    let run = Scene::new().fence_briefly(&["--fence", "all", "--probe", "call"]);
    for fence in ["namespaces", "seccomp", "bubblewrap", "runc", "podman"] {
        if raised(&run, fence) {
            run.assert_measured(fence, "call");
        }
    }
    assert_eq!(run.result("docker", "call")["status"], "unavailable");
    assert_eq!(run.code, Some(0), "{}", run.stderr);
}

#[test]
fn docker_is_reached_through_docker_host_and_keeps_nothing() {
    let mut scene = Scene::new();
    let run = scene.fence_briefly(&["--fence", "docker", "--probe", "call"]);
    run.assert_refused("docker", "call", "unavailable", "docker");
    let Some(dockerd) = Dockerd::start() else { return };
    scene.docker_host = Some(dockerd.host.clone());
    let run = measure(&scene, "docker").expect("the daemon is up");
    assert!(run.inside("docker", "seccomp filters").is_some() && holds_memory(&run, "docker"));
    let has_overlay = run.shape("docker")["settings"]["storage driver"].to_string().contains("overlay");
    assert_eq!(run.inside("docker", "file system") == Some("overlay"), has_overlay);
    let daemons = &run.shape("docker")["daemons"];
    assert!(daemons[0]["name"] == "dockerd" && daemons[1]["resident_bytes"].as_u64().unwrap() > 1_000_000, "{daemons}");
    dockerd.assert_empty();
}

#[test]
fn a_removal_that_docker_refuses_at_first_is_seen_through() {
    let mut scene = Scene::new();
    let Some(dockerd) = Dockerd::start() else { return };
    scene.docker_host = Some(dockerd.host.clone());
    let refuse_once =
        "[ \"$3\" != rmi ] || [ -e refused ] || { echo 'already in progress' | tee refused >&2; exit 1; }";
    let real = which::which("docker").unwrap();
    let shim = scene.fake_program("docker", &format!("{refuse_once}\nexec {} \"$@\"", real.display()));
    scene.programs = Some(format!("{shim}:/usr/bin:/bin"));
    let run = scene.fence_briefly(&["--fence=docker", "--probe=call"]);
    assert!(scene.path("cwd/refused").exists() && !run.stderr.contains("in progress"), "{}", run.stderr);
    dockerd.assert_empty();
}

#[test]
fn a_command_keeps_its_files_and_its_user_in_every_runtime() {
    let mut scene = Scene::unprivileged();
    let Some(dockerd) = Dockerd::start() else { return };
    scene.docker_host = Some(dockerd.host.clone());
    scene.write("cwd/input", "same");
    std::fs::write(scene.path("cwd/secret"), "root's").unwrap();
    std::fs::set_permissions(scene.path("cwd/secret"), std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
    let script = r#"grep -q same input && [ -d "$HOME/cwd" ] && ! cat secret && mktemp made.XXXXXX"#;
    for fence in ["bubblewrap", "runc", "podman", "docker"] {
        let run = scene.fence_briefly(&["--fence", fence, "--", "sh", "-c", script]);
        if raised(&run, fence) {
            run.assert_measured(fence, "command");
        }
    }
    let made =
        std::fs::read_dir(scene.path("cwd")).unwrap().flatten().filter(|e| e.file_name().len() == "made.XXXXXX".len());
    let owners: Vec<_> = made.map(|entry| std::os::unix::fs::MetadataExt::uid(&entry.metadata().unwrap())).collect();
    assert!(!owners.is_empty() && owners.iter().all(|&owner| owner == NOBODY));
    dockerd.assert_empty();
}

#[test]
fn interruptions_leave_no_container_image_or_cgroup() {
    if !need("root", is_root()) || !need_programs(&["bwrap", "runc", "runsc", "podman"]) {
        return;
    }
    let mut scene = Scene::new();
    let Some(dockerd) = Dockerd::start() else { return };
    scene.docker_host = Some(dockerd.host.clone());
    let fences = ["cgroup+namespaces+overlayfs+landlock+seccomp", "bubblewrap", "runc", "gvisor", "podman", "docker"];
    interrupt_at_random(&scene, &fences, |run_name| {
        assert_eq!(cgroups_named(run_name), "");
        dockerd.assert_empty();
    });
}
