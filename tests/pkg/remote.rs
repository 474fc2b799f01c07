//! Repositories behind a web server, and the catalogue cache.

use std::fs;

use serde_json::json;

use crate::repository::{Repository, envelope, record};
use crate::run::{finish, weigh, weigh_at_home};
use crate::server::Server;
use crate::tunnel::{self, Tunnel};
use crate::{sample, support};

#[test]
fn a_catalogue_is_downloaded_again_only_when_it_has_changed() {
    let repository = Repository::of(&[record("app", json!({}))]);
    let (server, home) = (Server::start(repository.path(), 404), tempfile::tempdir().unwrap());
    let run = |flags: &[&str]| {
        let weighed = weigh_at_home(home.path(), [&["pkg:app", "--pkg-repo", &server.url], flags].concat());
        format!("{}, {}", weighed.succeeded().each("version"), server.answers().pop().unwrap())
    };
    assert_eq!(run(&["--no-cache"]), "1.0, data.pkg 200");
    assert_eq!(run(&[]), "1.0, data.pkg 200");
    assert_eq!(run(&[]), "1.0, data.pkg 304");
    assert_eq!(run(&["--no-cache"]), "1.0, data.pkg 200");

    repository.publish(&[record("app", json!({ "version": "2.0" }))]);
    assert_eq!(run(&[]), "2.0, data.pkg 200");
    for entry in walkdir::WalkDir::new(home.path()).into_iter().flatten().filter(|it| it.file_type().is_file()) {
        let mut bytes = fs::read(entry.path()).unwrap();
        bytes[100] ^= 1;
        fs::write(entry.path(), bytes).unwrap();
    }
    assert_eq!(run(&[]), "2.0, data.pkg 200");
    assert_eq!(run(&[]), "2.0, data.pkg 304");
}

#[test]
fn older_forms_are_asked_for_in_pkgs_order() {
    let repository = Repository::empty();
    repository.write("meta.txz", envelope(&[("meta", b"version = 1;\npacking_format = \"tgz\";\n")]));
    let lines = format!("{}\r\n\r\n{}\r\n", record("other", json!({})), record("app", json!({})));
    repository.write("packagesite.tgz", envelope(&[("packagesite.yaml", lines.as_bytes())]));
    let server = Server::start(repository.path(), 403);
    assert_eq!(weigh(["pkg:app", "--pkg-repo", &server.url]).succeeded().each("name"), "app");
    let expected = "meta.conf 403, meta.txz 200, data.pkg 403, data.tgz 403, packagesite.pkg 403, packagesite.tgz 200";
    assert_eq!(server.answers().join(", "), expected);
}

#[test]
fn a_url_works_as_it_stands_in_pkgs_configuration_and_its_login_stays_secret() {
    let top = Repository::empty();
    let repository = Repository::of(&[record("app", json!({ "abi": "FreeBSD:14:amd64" }))]);
    std::os::unix::fs::symlink(repository.path(), top.file("FreeBSD:14:amd64")).unwrap();
    let server = Server::start(top.path(), 404);
    let url = format!("{}/${{ABI}}/", server.url.replace("http://", "pkg+http://reader:hunter2@"));
    let weighed = weigh(["pkg:app", "--pkg-repo", &url, "--pkg-abi", "FreeBSD:14:amd64"]).succeeded();
    assert_eq!(weighed.parcel["repository"]["location"], format!("{}/FreeBSD:14:amd64", server.url));
    let refused = weigh(["pkg:app", "--pkg-repo", &url, "--pkg-abi", "FreeBSD:13:amd64"]).failed("*", "404");
    for said in [weighed.stdout, weighed.stderr, refused.stdout, refused.stderr] {
        assert!(!said.contains("hunter2"), "{said}");
    }
    weigh(["pkg:app", "--pkg-repo", &format!("file://{}", repository.path())]).succeeded();
}

#[test]
fn what_is_not_a_repository_is_named_as_such() {
    let nothing = Repository::empty();
    nothing.weigh(&["pkg:app"]).failed("*", "it has no catalogue");
    weigh(["pkg:app", "--pkg-repo", &format!("{}/absent", nothing.path())]).failed("*", "cannot open the repository");
    for (status, words) in [(404, "it has no catalogue"), (200, "a web page"), (401, "401 Unauthorized")] {
        weigh(["pkg:app", "--pkg-repo", &Server::start(nothing.path(), status).url]).failed("*", words);
    }
}

#[test]
fn a_catalogue_is_read_once_for_all_parcels_even_if_it_is_refused() {
    let repository = Repository::of(&[record("app", json!({})), record("other", json!({ "pkgsize": 7 }))]);
    let server = Server::start(repository.path(), 404);
    let parcels = || {
        let weighed = weigh(["pkg:app", "pkg:absent", "pkg:other", "--no-cache", "--pkg-repo", &server.url]);
        assert_eq!(server.answers(), ["meta.conf 200", "data.pkg 200"]);
        serde_json::from_str::<serde_json::Value>(&weighed.stdout).unwrap()["parcels"].take()
    };
    let sound = parcels();
    assert_eq!([0, 1, 2].map(|at| sound[at]["download_bytes"].as_u64()), [Some(100), None, Some(7)]);
    repository.write("data.pkg", envelope(&[]));
    let damaged = parcels();
    assert!(damaged[2]["gaps"].to_string().contains("holds no file named data"));
    assert_eq!(damaged[0]["gaps"], damaged[2]["gaps"]);
}

#[test]
fn an_https_repository_is_read_through_the_proxy_that_pkg_would_take() {
    let Some(tunnel) = Tunnel::serving(sample::path()) else { return };
    let home = tempfile::tempdir().unwrap();
    let variable = if cfg!(target_os = "freebsd") { "HTTP_PROXY" } else { "HTTPS_PROXY" };
    let mut command = support::isoprof(home.path());
    command.env(variable, &tunnel.proxy_url);
    command.args(["weigh", "pkg:hello", "--pkg-repo", tunnel::URL, &tunnel.ca_option()]);
    assert_eq!(finish(&mut command).succeeded().each("name"), "greeting hello");
}
