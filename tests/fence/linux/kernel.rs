//! The fences that need nothing but the kernel.

use super::machine::{cgroups_named, raised};
use crate::scene::{Run, Scene, time};
use crate::support::{is_root, need, need_programs};

#[test]
fn with_no_fence_named_a_plain_user_gets_what_the_machine_offers() {
    let run = Scene::unprivileged().fence_briefly(&[]);
    assert_eq!(run.code, Some(0), "{}", run.stderr);
    let signs = [
        ("namespaces", "pid namespace"),
        ("seccomp", "seccomp filters"),
        ("landlock", "no new privileges"),
        ("overlayfs", "file system"),
    ];
    for (fence, sign) in signs.into_iter().filter(|(fence, _)| raised(&run, fence)) {
        ["io", "syscall", "open"].iter().for_each(|probe| run.assert_measured(fence, probe));
        assert!(run.inside(fence, sign).is_some() && run.shape(fence)["proof"][0].is_string(), "{}", run.shape(fence));
        assert!(run.cold_start(fence)["median_ms"].as_f64().unwrap() > 0.0);
    }
    let cgroup = run.result("cgroup", "io");
    assert!(cgroup["status"] == "measured" || cgroup["remedy"].as_str().unwrap().contains("root"), "{cgroup}");
}

#[test]
fn every_probe_works_in_a_stack_given_in_any_order() {
    let stack = "seccomp+landlock+namespaces+overlayfs";
    let run = Scene::unprivileged().fence_briefly(&["--fence", stack, "--probe", "all"]);
    if raised(&run, stack) {
        assert_eq!(run.code, Some(0), "{}", run.stderr);
        ["tcp", "spawn", "open"].iter().for_each(|probe| run.assert_measured(stack, probe));
        assert_eq!(run.shape(stack)["proof"].as_array().unwrap().len(), 4);
        assert_eq!(run.shape(stack)["parts"], serde_json::json!(["namespaces", "overlayfs", "landlock", "seccomp"]));
    }
}

#[test]
fn a_command_finds_the_same_files_and_no_more_privilege_in_each_fence() {
    let scene = Scene::unprivileged();
    scene.write("cwd/input", "same");
    let script = r#"grep -q same input && grep -q 'CapEff:.0*$' /proc/self/status && [ "$(id -u)" != 0 ] &&
                    echo "$(readlink /proc/self/ns/net) $(grep Seccomp: /proc/self/status)" >> seen"#;
    // Unmounting a command's overlay flushes the disk, which takes seconds after a build.
    let run = scene.fence_briefly(&["--fence", "namespaces,seccomp,landlock,overlayfs", "--", "sh", "-c", script]);
    let fences = ["namespaces", "seccomp", "landlock", "overlayfs"];
    if fences.iter().all(|fence| raised(&run, fence)) {
        fences.iter().for_each(|fence| run.assert_measured(fence, "command"));
        let seen = std::fs::read_to_string(scene.path("cwd/seen")).unwrap();
        let host = std::fs::read_link("/proc/self/ns/net").unwrap().display().to_string();
        assert!(seen.lines().any(|line| !line.starts_with(&host)) && seen.contains("Seccomp:\t2"));
    }
}

#[test]
fn explain_names_a_mitigation_that_a_wrapper_switches_on() {
    // Only some processors and kernels leave the choice to each process.
    let may_choose = std::fs::read_to_string("/proc/self/status").unwrap().contains("thread vulnerable");
    if !need("store-bypass", may_choose) || !need_programs(&["python3"]) {
        return;
    }
    let scene = Scene::new();
    let wrapper = "import ctypes, os, sys
SET_SPECULATION, STORE_BYPASS, DISABLE = 53, 0, 4
ctypes.CDLL(None).prctl(SET_SPECULATION, STORE_BYPASS, DISABLE, 0, 0)
os.execv(sys.argv[1], sys.argv[1:])";
    let wrap = format!("guarded=python3 {}", scene.write("wrapper.py", wrapper));
    // It stands for work that the mitigation slows, on any processor.
    let script = "grep -q 'thread vulnerable' /proc/self/status || sleep 0.1";
    let run = scene.fence_until(12, &["--wrap", &wrap, "--explain", "--", "sh", "-c", script], Run::names_a_cause);
    let explanation = run.explanation();
    assert_eq!(explanation["cause"], "mitigations", "{explanation}");
}

#[test]
fn explain_names_the_quota_of_a_throttled_cgroup() {
    let args = ["--fence", "cgroup", "--cpu-quota", "5%", "--probe", "compute", "--explain"];
    // Each pair is timed over several periods of the quota, so even a quarter of this is only a few pairs.
    let run = Scene::new().fence_until(28, &args, Run::names_a_cause);
    if raised(&run, "cgroup") {
        assert_eq!(run.inside("cgroup", "cpu quota"), Some("5ms of CPU time in every 100ms"));
        assert_eq!(run.record["fence"]["explanations"][0]["cause"], "quota", "{}", run.record["fence"]["explanations"]);
        assert_eq!(cgroups_named("isoprof-"), "");
    }
}

/// Runs isoprof in a mount namespace of its own, after a shell command that changes what it finds there.
pub fn after(scene: &Scene, setup: &str, args: &str) -> Run {
    let mut command = crate::support::isolated("unshare".as_ref(), &scene.path(""));
    let script = format!("{setup} && {} fence --format json {args} {}", scene.path("isoprof").display(), time(2));
    let output = command.args(["--mount", "sh", "-c", &script]).env("TMPDIR", scene.scratch()).output().unwrap();
    scene.assert_nothing_left();
    Run::of(&output)
}

#[test]
fn cgroup_works_where_there_is_only_v2() {
    if need("root", is_root()) && need_programs(&["unshare"]) {
        let only_v2 = "umount -l /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup";
        let run = after(&Scene::new(), only_v2, "--fence cgroup --probe call");
        run.assert_measured("cgroup", "call");
        assert!(run.shape("cgroup")["settings"]["cgroup version"].as_str().unwrap().starts_with("v2"));
        assert_eq!(cgroups_named("isoprof-"), "");
    }
}

#[test]
fn full_scratch_space_fails_the_probe_that_needs_it_and_leaves_nothing() {
    if need("root", is_root()) && need_programs(&["unshare"]) {
        let scene = Scene::new();
        let fill = r#"mount -t tmpfs -o size=4k none "$TMPDIR" && echo > "$TMPDIR/filler" &&
                      trap 'ls "$TMPDIR" >&2' EXIT"#;
        let run = after(&scene, fill, "--fence seccomp --probe io,syscall");
        run.assert_refused("seccomp", "io", "failed", "No space left");
        run.assert_measured("seccomp", "syscall");
        assert!(run.stderr.ends_with("\nfiller\n"), "{}", run.stderr);
    }
}

#[test]
fn a_wrapper_is_described_by_what_differs_inside() {
    if need_programs(&["unshare"]) {
        let run =
            Scene::unprivileged().fence_briefly(&["--wrap", "net=unshare --user --net", "--probe", "syscall,tcp"]);
        if need("namespaces", run.result("net", "syscall")["status"] == "measured") {
            assert!(run.inside("net", "net namespace").is_some() && run.inside("net", "pid namespace").is_none());
            run.assert_refused("net", "tcp", "denied", "inside the fence");
            assert_eq!((run.code, &run.shape("net")["shares_host_cpu"]), (Some(0), &true.into()));
        }
    }
}
