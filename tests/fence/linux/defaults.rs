//! A fence keeps the defaults that it has in use, the record says what differs, and a remedy fits its cause.

use std::fs;

use super::kernel::after;
use super::machine::{login_session, raised};
use crate::scene::{Run, Scene, time};
use crate::support::{is_root, need, need_programs};

fn with_fake(scene: &Scene, program: &str, script: &str, fence: &str) -> Run {
    let path = format!("{}:/usr/bin:/bin", scene.fake_program(program, script));
    let mut command = scene.command(&["fence", "--format=json", "--fence", fence, "--probe=call", &time(2)]);
    Run::of(&command.env("PATH", path).output().unwrap())
}

#[test]
fn gvisor_starts_with_every_cpu() {
    let scene = Scene::new();
    let script = r#"for last; do :; done
        case " $* " in
        *" spec "*) echo '{"mounts": []}' >"$last/config.json" ;;
        *" run "*) grep Cpus_allowed_list /proc/self/status >cpus; exit 1 ;;
        esac"#;
    with_fake(&scene, "runsc", script, "gvisor");
    let cpus = fs::read_to_string(scene.path("cwd/cpus")).unwrap();
    assert!(!cpus.is_empty() && fs::read_to_string("/proc/self/status").unwrap().contains(&cpus), "{cpus}");
}

#[test]
fn a_daemon_on_another_kernel_is_not_taken_for_this_machines() {
    let script = r#"echo '{"KernelVersion": "6.10.14-linuxkit"}'"#;
    let run = with_fake(&Scene::new(), "docker", script, "docker");
    run.assert_refused("docker", "call", "unavailable", "another kernel (6.10.14-linuxkit)");
}

#[test]
fn under_selinux_podman_is_told_not_to_label_the_container() {
    for enabled in [true, false] {
        let info = format!(r#"{{"host": {{"security": {{"selinuxEnabled": {enabled}}}}}}}"#);
        let script = format!(r#"case " $* " in *" info "*) echo '{info}' ;; *) echo "$*" >words; exit 1 ;; esac"#);
        let scene = Scene::new();
        with_fake(&scene, "podman", &script, "podman");
        assert_eq!(fs::read_to_string(scene.path("cwd/words")).unwrap().contains("label=disable"), enabled);
    }
}

#[test]
fn rootless_podman_leaves_no_pause_process() {
    let scene = Scene::unprivileged();
    let run = scene.fence_briefly(&["--fence=podman", "--probe=call"]);
    raised(&run, "podman");
    let home = scene.path("").display().to_string();
    for process in procfs::process::all_processes().unwrap().flatten() {
        let environment = process.environ().unwrap_or_default();
        let is_of_the_scene = environment.values().any(|value| value.to_string_lossy().starts_with(&home));
        assert!(!is_of_the_scene, "{:?}", process.cmdline());
    }
}

#[test]
fn a_limit_that_differs_inside_is_recorded() {
    if need_programs(&["prlimit"]) {
        let wrap = "--wrap=box=prlimit --nofile=77:88 --stack=1048576:1048576";
        let run = Scene::new().fence_briefly(&[wrap, "--probe=call"]);
        assert_eq!(run.inside("box", "limit on open files"), Some("77, may rise to 88"));
        assert_eq!(run.inside("box", "limit on the stack"), Some("1048576"));
        assert_eq!(run.inside("box", "limit on processes"), None);
    }
}

#[test]
fn a_full_tmpdir_is_named_as_what_stops_a_runtime() {
    if need("root", is_root()) && need_programs(&["unshare", "runc"]) {
        let fill = r#"mount -t tmpfs -o size=4k none "$TMPDIR" && echo > "$TMPDIR/filler""#;
        let run = after(&Scene::new(), fill, "--fence runc --probe call");
        let result = run.result("runc", "call");
        assert!(result["remedy"].to_string().contains("TMPDIR is full"), "{result}");
    }
}

#[test]
fn root_is_never_told_to_run_as_root() {
    if need("root", is_root()) {
        let scene = Scene::new();
        for (program, fence) in [("bwrap", "bubblewrap"), ("runc", "runc"), ("crun", "crun"), ("runsc", "gvisor")] {
            let run = with_fake(&scene, program, r#"case " $* " in *" --version "*) ;; *) exit 1 ;; esac"#, fence);
            let remedy = run.result(fence, "call")["remedy"].as_str().unwrap();
            assert!(!remedy.contains("as root"), "{remedy}");
        }
    }
}

#[test]
fn the_remedy_for_a_plain_user_without_a_cgroup_works() {
    let Some(session) = login_session() else { return };
    let scene = Scene::new();
    let mut command = scene.as_its_user("systemd-run".as_ref());
    command.args(["--user", "--scope", "--quiet"]).arg(scene.path("isoprof")).env("XDG_RUNTIME_DIR", session);
    command.args(["fence", "--format=json", "--fence=cgroup", "--probe=call", &time(2)]);
    Run::of(&command.output().unwrap()).assert_measured("cgroup", "call");
}

/// As /tmp is on Debian 13, and /home on many machines.
#[test]
fn rootless_runc_runs_a_copy_of_isoprof_on_a_restricted_mount() {
    if !need("root", is_root()) || !need_programs(&["runc", "setpriv"]) {
        return;
    }
    let scene = Scene::unprivileged();
    let script = r#"mount -t tmpfs -o nosuid,nodev none "$PWD" && cp "$0" "$PWD/copy" &&
        exec setpriv --reuid=65534 --regid=65534 --clear-groups "$PWD/copy" fence --fence=runc --probe=call --pairs=2 --format=json"#;
    let mut command = crate::support::isolated("unshare".as_ref(), &scene.path(""));
    command.args(["--mount", "sh", "-c", script]).arg(scene.path("isoprof"));
    let output = command.env("TMPDIR", scene.scratch()).current_dir(scene.path("cwd")).output().unwrap();
    Run::of(&output).assert_measured("runc", "call");
    scene.assert_nothing_left();
}
