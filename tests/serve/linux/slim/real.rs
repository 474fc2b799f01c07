//! Slim images of real nginx, Redis and Flask.

use std::path::Path;

use super::elsewhere::{Questions, answers_after_umoci, answers_under_podman};
use super::specimen::{blob, document, manifest, members};
use crate::linux::images::{flask, nginx, redis};
use crate::rig::{Served, number, serve};
use crate::scene::Scene;
use crate::support::need_programs;

const HOME_PAGE: &str = "GET / HTTP/1.0\r\n\r\n";

/// Checks what holds for the image `out` of any parcel, and returns its answers under each of the other tools.
fn check(scene: &Scene, served: &Served, questions: Questions) -> Vec<Vec<String>> {
    served.assert_proven();
    let (parcel, layout) = (&served.record["parcels"][0], &scene.path("cwd/out"));
    let slim = &parcel["used"]["slim"];
    assert_eq!((&slim["same_bodies"], &slim["path"]), (&true.into(), &layout.to_str().into()));
    assert_eq!(slim["digest"], document(&layout.join("index.json"))["manifests"][0]["digest"]);
    assert_eq!(slim["download_bytes"], blob(layout, &manifest(layout)["layers"][0]).metadata().unwrap().len());
    assert!(number(slim, "/installed_bytes") < number(parcel, "/installed_bytes") * 0.75, "{slim}");

    let original = Path::new(&parcel["name"].as_str().unwrap()["oci:".len()..]);
    let [original, own] = [original, layout].map(|layout| document(&blob(layout, &manifest(layout)["config"])));
    assert_eq!((&own["config"], &own["created"]), (&original["config"], &original["created"]));

    let status = &members(layout)["/var/lib/dpkg/status"];
    for package in parcel["packages"]["items"].as_array().unwrap().iter().filter(|package| package["used"] == true) {
        assert!(status.contains(&format!("Package: {}\n", package["name"].as_str().unwrap())), "{package}");
    }
    assert!(status.contains("Package: libc6\n") && !status.contains("Package: apt\n"));
    assert_eq!(slim["packages"], status.split_terminator("\n\n").count());

    let mut answers = Vec::new();
    answers.extend(need_programs(&["umoci", "runc"]).then(|| answers_after_umoci(scene, layout, questions)));
    answers.extend(need_programs(&["skopeo", "podman"]).then(|| answers_under_podman(scene, layout, questions)));
    answers
}

#[test]
fn nginx_keeps_the_modules_that_it_loads_and_its_page() {
    let Some(image) = nginx() else { return };
    let scene = Scene::shared();
    let served = serve(&scene, &[&image, "--fence=control", "--slim=out"]);
    let (used, needed) = (served.used_paths(), served.record["parcels"][0]["needed"]["paths"].to_string());
    for module in ["geoip", "image_filter", "xslt_filter"] {
        let path = format!("/usr/lib/nginx/modules/ngx_http_{module}_module.so");
        assert!(used.contains(&path.as_str()) && !needed.contains(&path), "{path}");
    }
    assert!(used.contains(&"/usr/bin/dash") && !used.contains(&"/usr/bin/curl") && !used.contains(&"/run/nginx.pid"));
    for answers in check(&scene, &served, (80, &[HOME_PAGE])) {
        let (head, body) = answers[0].split_once("\r\n\r\n").unwrap();
        assert!(head.starts_with("HTTP/1.1 200") && body.len() == 615 && body.contains("Welcome to nginx!"), "{head}");
    }
}

#[test]
fn redis_is_slimmed_by_a_weigh_in_and_a_kept_program_runs() {
    let Some(image) = redis() else { return };
    let scene = Scene::shared();
    let mut command = scene.command(&["weigh-in", &image, "--serve", "--fence=control", "--probe=call", "--pairs=2"]);
    let served = Served::of(&command.args(["--slim=out", "--keep=ls", "--format=json"]).output().unwrap());
    scene.assert_nothing_left();
    for answers in check(&scene, &served, (6379, &["GET a\r\nSET a b\r\nGET a\r\nQUIT\r\n"])) {
        assert_eq!(answers, ["$-1\r\n+OK\r\n$1\r\nb\r\n+OK\r\n"]);
    }
    if scene.path("bundle").exists() {
        let listed =
            std::process::Command::new("chroot").arg(scene.path("bundle/rootfs")).args(["/bin/ls", "/"]).output();
        assert!(String::from_utf8_lossy(&listed.as_ref().unwrap().stdout).contains("data\n"), "{listed:?}");
    }
}

#[test]
fn flask_answers_what_it_was_asked_and_the_report_says_that_this_is_all() {
    let Some(image) = flask() else { return };
    let scene = Scene::shared();
    let served = serve(&scene, &[&image, "--fence=control", "--slim=out"]);
    for answers in check(&scene, &served, (5000, &[HOME_PAGE, "GET /late HTTP/1.0\r\n\r\n"])) {
        assert!(answers[0].starts_with("HTTP/1.1 200") && answers[0].ends_with("\r\n\r\n<h1>Hello, world</h1>"));
        assert!(answers[1].starts_with("HTTP/1.1 500"), "{}", answers[1]);
    }
    let weighed = crate::support::json(&scene.command(&["weigh", "oci:out", "--format=json"]).output().unwrap());
    let declared = weighed["parcels"][0]["language_packages"]["items"].to_string();
    assert!(["Flask", "Jinja2", "Werkzeug"].iter().all(|name| declared.contains(name)), "{declared}");
    let record = scene.write("record.json", &served.record.to_string());
    for format in ["table", "markdown", "html"] {
        let report = scene.command(&["report", &record, "--format", format]).output().unwrap().stdout;
        let report = Vec::from_iter(String::from_utf8(report).unwrap().split_whitespace()).join(" ");
        for words in ["shipped", "needed, at least", "the load that was sent and nothing more", "CA certificates"] {
            assert!(report.contains(words), "{format} lacks {words}");
        }
    }
}
