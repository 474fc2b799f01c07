//! Real nginx and Redis, under the real runtimes and behind every network path.

use std::process::Command;

use super::dockerd::Dockerd;
use super::images::{nginx, redis};
use crate::rig::{Served, number, serve};
use crate::scene::{NOBODY, Scene};
use crate::support::{need, need_programs};

const FENCES: [&str; 7] = ["veth", "nat", "pasta", "slirp4netns", "runc", "podman+pasta", "gvisor"];

fn assert_all_measured(served: &Served, fences: &[&str]) {
    served.assert_measured("control");
    for fence in fences.iter().filter(|fence| served.raised(fence)) {
        served.assert_measured(fence);
        assert!(!served.shape(fence)["proof"].as_array().unwrap().is_empty(), "{fence}");
    }
}

#[test]
fn nginx_is_served_everywhere() {
    let Some(image) = nginx() else { return };
    let fences = [&FENCES[..], &["bubblewrap", "cgroup+landlock+seccomp"]].concat();
    let served = serve(&Scene::shared(), &[&image, "--fence", &fences.join(",")]);
    assert_all_measured(&served, &fences);
    assert_eq!((&served.service()["baseline"], &served.service()["load"]), (&"namespaces".into(), &"http:/".into()));
    assert_eq!(served.record["parcels"][0]["name"], served.service()["parcel"]);
    if served.code == Some(0) {
        assert_eq!(served.shape("gvisor")["parts"], serde_json::json!(["gvisor", "veth"]));
        let filters = ["runc", "podman+pasta"].map(|fence| &served.shape(fence)["runtime"]["seccomp_filter"]);
        assert_eq!(filters, [false, true]);
        // Its kernel is a program of tens of megabytes, which counts only if the fence's own processes do.
        assert!(
            number(served.result("gvisor"), "/memory_bytes") > number(served.result("runc"), "/memory_bytes") + 10e6
        );
    }
}

#[test]
fn redis_is_served_everywhere_with_its_own_load() {
    let Some(image) = redis() else { return };
    let served = serve(&Scene::shared(), &[&image, "--fence", &FENCES.join(",")]);
    assert_all_measured(&served, &FENCES);
    assert_eq!(served.service()["load"], "redis");
}

#[test]
fn docker_gets_a_path_attached_and_keeps_nothing() {
    let mut scene = Scene::shared();
    let Some((image, dockerd)) = redis().and_then(|image| Some((image, Dockerd::start()?))) else { return };
    scene.docker_host = Some(dockerd.host.clone());
    assert_all_measured(&serve(&scene, &[&image, "--fence=docker+nat"]), &["docker+nat"]);
    dockerd.assert_empty();
}

#[test]
fn a_service_that_fails_in_a_runtime_is_told_with_its_status_and_output() {
    let Some(image) = redis() else { return };
    for runtime in ["runc", "podman", "gvisor"] {
        let script = ["--fence=control", "--", "sh", "-c", "echo no luck; exit 4"];
        let served = serve(&Scene::shared(), &[&[&image, "--baseline", runtime], &script[..]].concat());
        if served.raised("control") {
            served.assert_failed("control", &["exit status: 4", "no luck"]);
        }
    }
}

#[test]
fn a_slow_runtime_is_taken_apart() {
    let Some(image) = redis() else { return };
    let served = serve(&Scene::new(), &[&image, "--fence=podman+slirp4netns", "--explain", "--pairs=4"]);
    if !served.raised("podman+slirp4netns") {
        return;
    }
    let explanation = &served.service()["explanations"][0];
    let layer = |name| explanation["layers"].as_array().unwrap().iter().find(|layer| layer["layer"] == name).unwrap();
    assert_eq!(explanation["cause"], "network path", "{explanation}");
    assert!(layer("filter")["overhead_pct"].is_number() && layer("file system")["reason"].is_string(), "{explanation}");
}

#[test]
fn a_weigh_in_serves_what_it_can_and_lets_the_probes_follow() {
    let Some(image) = redis() else { return };
    let scene = Scene::shared();
    let repository = crate::support::project_file("fixtures/sample-repo").display().to_string();
    let arguments = ["weigh-in", &image, "pkg:hello", "--pkg-repo", &repository, "--serve", "--fence=seccomp+veth"];
    let output = scene.command(&arguments).args(["--pairs=2", "--format=json"]).output().unwrap();
    scene.assert_nothing_left();
    let served = Served::of(&output);
    assert_eq!(served.code, Some(0), "{}", served.stderr);
    served.assert_measured("seccomp+veth");
    assert_eq!(served.record["fence"]["fences"][1]["fence"], "seccomp");
    assert_eq!(served.record["services"][1]["gaps"][0]["kind"], "absent");
}

/// Runs isoprof as nobody, in a mount namespace where `/etc/subuid` and `/etc/subgid` say `listing`.
fn serve_as_nobody(listing: &str, image: &str, fences: &str) -> Served {
    let scene = Scene::unprivileged();
    let archive = scene.path("image.tar");
    assert!(
        Command::new("tar")
            .arg("-cf")
            .arg(&archive)
            .args(["-C", &image["oci:".len()..], "."])
            .status()
            .unwrap()
            .success()
    );
    let script = format!(
        "mount --bind \"$0\" /etc/subuid && mount --bind \"$0\" /etc/subgid &&
         exec setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups \"$@\""
    );
    let mut command = crate::support::isolated("unshare".as_ref(), &scene.path(""));
    command.args(["--mount", "sh", "-c", &script, &scene.write("ids", listing)]).arg(scene.path("isoprof"));
    command.arg("serve").arg(archive).args(["--pairs=2", "--format=json", "--fence", fences]);
    let output = command.env("TMPDIR", scene.scratch()).current_dir(scene.path("cwd")).output().unwrap();
    scene.assert_nothing_left();
    Served::of(&output)
}

#[test]
fn without_root_an_image_needs_subordinate_ids_and_then_runs() {
    let Some(image) = nginx().filter(|_| need_programs(&["newuidmap", "setpriv"])) else { return };
    if !need("subuid", std::path::Path::new("/etc/subuid").exists()) {
        return;
    }
    let refused = serve_as_nobody("", &image, "control");
    assert!(refused.code == Some(1) && refused.stderr.contains("usermod --add-subuids"), "{}", refused.stderr);

    let served = serve_as_nobody("nobody:300000:65536\n", &image, "runc+nat,podman+veth");
    assert_all_measured(&served, &["runc+nat", "podman+veth"]);
    assert_eq!(served.shape("podman+veth")["runtime"]["rootless"], true);
    // A worker reads the page, after it has become a subordinate user.
    assert!(served.used_paths().contains(&"/var/www/html/index.nginx-debian.html"));
}
