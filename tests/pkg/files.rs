//! `--pkg-files`.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::repository::Entry::{File, HardLink, Symlink};
use crate::repository::{Repository, deps, header, record, zstd};
use crate::run::{Weighed, weigh, weigh_capped};
use crate::server::Server;

fn with_files(repository: &Repository, record: Value) -> Weighed {
    repository.publish(&[record]);
    repository.weigh(&["pkg:app", "--pkg-files"])
}

#[test]
fn executables_are_counted_by_the_rule_for_images() {
    let repository = Repository::empty();
    let app = [
        ("/usr/local/bin/app", File(0o755, b"a")),
        ("/usr/local/bin/twin", HardLink("/usr/local/bin/app")),
        ("/usr/local/bin/alias", Symlink("app")),
        ("/usr/local/bin/notes", File(0o644, b"b")),
        ("/usr/local/bin/nested/tool", File(0o755, b"c")),
        ("/usr/local/libexec/helper", File(0o4755, b"d")),
        ("/usr/local/sbin/helper", HardLink("/usr/local/libexec/helper")),
    ];
    repository.publish(&[
        repository.add_package("app", json!({ "deps": deps(&["lib"]) }), &app),
        repository.add_package("lib", json!({}), &[("/usr/local/bin/lib-config", File(0o500, b"e"))]),
        repository.add_package("other", json!({}), &[("/usr/local/bin/other", File(0o755, b"f"))]),
    ]);
    let server = Server::start(repository.path(), 404);
    for place in [repository.path(), &server.url] {
        let parcel = weigh(["pkg:app", "--pkg-files", "--pkg-repo", place]).succeeded().parcel;
        assert_eq!(parcel["executables"], json!({ "count": 4, "symlinks": 1 }));
        assert_eq!(
            parcel["privileged"][0],
            json!({ "path": "/usr/local/libexec/helper", "setuid": true, "setgid": false })
        );
    }
}

#[test]
fn a_damaged_package_leaves_the_catalogues_figures() {
    let repository = Repository::empty();
    let app = repository.add_package("app", json!({}), &[("/usr/local/bin/app", File(0o755, b"a"))]);
    let path = "All/app-1.0.pkg";
    let archive = fs::read(repository.file(path)).unwrap();
    let flipped = [&archive[..20], &[!archive[20]], &archive[21..]].concat();
    for (damaged, words) in
        [(&flipped[..], "checksum"), (&archive[..30], "stated size"), (&archive.repeat(2), "longer")]
    {
        repository.write(path, damaged);
        let parcel = with_files(&repository, app.clone()).failed("executables", words).parcel;
        assert_eq!((&parcel["executables"], &parcel["download_bytes"]), (&Value::Null, &app["pkgsize"]));
    }
    fs::remove_file(repository.file(path)).unwrap();
    with_files(&repository, app).failed("executables", "cannot read the package app-1.0");
}

#[test]
fn a_blake2_sum_is_checked_before_the_archive_is_blamed() {
    let repository = Repository::empty();
    repository.write("All/app.pkg", "abc");
    let with_sum = |sum: &str| with_files(&repository, record("app", json!({ "pkgsize": 3, "sum": sum })));
    let sum =
        "2$4fym49yuheu4yi7rzwp9jja6j8un1zoneuseh5qj1aq9sp99npw5zdsa3tks4hifnswkpxzeubumjcc4krkz7am14kq8nds7wgy13ty";
    with_sum(sum).failed("executables", "cut short");
    with_sum(&sum.replace('y', "b")).failed("executables", "checksum");
}

#[test]
fn a_sum_of_an_unknown_kind_is_noted() {
    let repository = Repository::empty();
    let mut app = repository.add_package("app", json!({}), &[]);
    app["sum"] = "9$new".into();
    assert!(with_files(&repository, app).succeeded().gaps("executables", "note").contains("no checksum"));
}

#[test]
fn no_path_leads_out_of_the_repository() {
    let (repository, outside) = (Repository::empty(), Repository::empty());
    let app = outside.add_package("app", json!({}), &[]);
    let at = |path: &str| record("app", json!({ "repopath": path, "pkgsize": app["pkgsize"] }));
    let absolute = format!("{}/All/app-1.0.pkg", outside.path());
    let relative = format!("../{}/All/app-1.0.pkg", outside.path().rsplit('/').next().unwrap());
    symlink(outside.file("All"), repository.file("All")).unwrap();
    for path in [&absolute, &relative, "All/app-1.0.pkg"] {
        with_files(&repository, at(path)).failed("executables", "leads out of the repository");
    }

    let server = Server::start(repository.path(), 404);
    for path in ["../x.pkg", "%2e%2e/x.pkg", ".\t./x.pkg", "..\\x.pkg", "http://127.0.0.1/x.pkg", "x.pkg?../.."] {
        repository.publish(&[at(path)]);
        weigh(["pkg:app", "--pkg-files", "--pkg-repo", &server.url]).failed("executables", "cannot read the package");
        assert!(server.answers().iter().all(|asked| !asked.starts_with('/')), "{path}");
    }
}

#[test]
fn symlinks_within_a_repository_are_followed() {
    let repository = Repository::empty();
    repository.publish(&[repository.add_package("app", json!({}), &[])]);
    fs::create_dir(repository.file(".latest")).unwrap();
    for name in ["All", "data.pkg", "meta.conf"] {
        fs::rename(repository.file(name), repository.file(".latest").join(name)).unwrap();
        symlink(format!(".latest/{name}"), repository.file(name)).unwrap();
    }
    repository.weigh(&["pkg:app", "--pkg-files"]).succeeded();
}

#[test]
fn a_package_that_claims_too_much_is_refused() {
    let repository = Repository::empty();
    let archive = zstd(header("/usr/local/share/huge", 1 << 40).as_bytes());
    repository.write("All/app.pkg", &archive);
    for size in [archive.len() as u64, u64::MAX] {
        repository.publish(&[record("app", json!({ "pkgsize": size }))]);
        weigh_capped(["pkg:app", "--pkg-files", "--pkg-repo", repository.path()]).failed("executables", "128 GiB");
    }
}
