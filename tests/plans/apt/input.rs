//! Repositories in each layout, on a server, damaged and oversized.

use std::fs;

use super::rig::{Archive, PACKAGES, stanzas};
use crate::repository::{Repository, sha256, zstd};
use crate::run::{Weighed, weigh, weigh_at_home, weigh_capped};
use crate::server::Server;
use crate::support;

fn reading(ending: &str, index: &[u8]) -> Weighed {
    let archive = Archive::of(&["app"]);
    archive.publish("stable", "", &format!("{PACKAGES}{ending}"), index);
    weigh_capped([vec!["apt:app".into()], archive.flags()].concat())
}

#[test]
fn an_index_reads_the_same_however_it_was_saved() {
    let clean = stanzas(&["app; Depends: one,\n two (>=1) ,; Description: x\n .\n Package: no", "one", "two"], "");
    let untidy = format!("\u{feff}# A comment\n\n\n{}", clean.replace("Version: ", "version:\t").trim_end());
    let xz = liblzma::encode_all(clean.as_bytes(), 1).unwrap();
    let latin1 = [b"Maintainer: Ren\xe9\n", clean.as_bytes()].concat();
    for (ending, index) in [("", untidy.replace('\n', "\r\n").into_bytes()), (".xz", xz), (".zst", zstd(&latin1))] {
        assert_eq!(reading(ending, &index).succeeded().each("name"), "app one two");
    }
}

#[test]
fn a_flat_repository_may_hold_several_architectures() {
    let top = Repository::empty();
    let of = |architecture, packages: &[&str]| stanzas(packages, "").replace("amd64", architecture);
    top.write(
        "my debs/Packages",
        of("amd64", &["app"]) + &of("arm64", &["app 2; Depends: doc"]) + &of("all", &["doc"]),
    );
    let line = format!("'{}/my debs' ./", top.path());
    let on = |platform| weigh(["apt:app", "--apt-repo", &line, "--platform", platform]).succeeded().each("arch");
    assert_eq!((on("linux/amd64"), on("linux/aarch64")), ("amd64".into(), "arm64 all".into()));
}

#[test]
fn an_index_from_a_server_is_taken_by_its_digest_and_then_from_the_cache() {
    let archive = Archive::empty().with_suite("stable", "Acquire-By-Hash: yes\n", &["app"]);
    let index = archive.top.file(&format!("dists/stable/{PACKAGES}"));
    let contents = fs::read(&index).unwrap();
    let by_hash = format!("dists/stable/main/binary-amd64/by-hash/SHA256/{}", sha256(&contents));
    archive.top.write(&by_hash, contents);
    fs::write(index, "an update that is under way").unwrap();

    let (server, home) = (Server::start(archive.top.path(), 404), tempfile::tempdir().unwrap());
    let line = format!("{} stable", server.url.replace("://", "://me:hunter2@"));
    for (flag, answers) in [("--wire-only", &[200][..]), ("--wire-only", &[]), ("--no-cache", &[200])] {
        let weighed = weigh_at_home(home.path(), ["apt:app", "--apt-repo", &line, flag]).succeeded();
        assert_eq!(server.answers_for(&by_hash), answers);
        assert!(!weighed.stdout.contains("hunter2"));
    }
}

#[test]
fn a_line_that_is_not_a_repository_is_wrong_usage() {
    let home = tempfile::tempdir().unwrap();
    for (line, words) in
        [("http://me:hunter2@127.0.0.1", "and a suite"), ("deb-src /a b", "names sources"), ("/a ./ b", "flat")]
    {
        let output = support::isoprof(home.path()).args(["weigh", "apt:app", "--apt-repo", line]).output().unwrap();
        let message = support::stderr(&output);
        assert!(
            output.status.code() == Some(2) && message.contains(words) && !message.contains("hunter2"),
            "{message}"
        );
    }
}

#[test]
fn damage_is_named() {
    let archive = Archive::of(&["app"]);
    let with = |rest| weigh(["apt:app", "--apt-repo", &format!("{} {rest}", archive.top.path())]);
    with("stabel").refused("it has no dists/stabel/main/binary-");
    with("stable contrib").refused("lists no contrib/binary-amd64/Packages");
    with("../..").refused("leads out of the repository");
    reading("", b"Package: app\nVersion: 1\n\nwhat\n").refused("the record at line 4: `what` is not a field");
    reading("", b"Package: app\nVersion: 1\nPackage: b\n").refused("the field Package twice");
    reading("", b"Package: app\n").refused("app has no version");
    reading("", b"Package: app\nVersion: 1\nDepends: a (>= 1\n").refused("is not a relation");
    reading("", b"Package: app\nVersion: 1\nDepends: a |\n").refused("nothing follows");
    reading("", b"Package: app\nVersion: 1\nSize: -1\n").refused("not a whole number");
    reading(".zst", &zstd(b"Package: app\nVersion: 1\n")[..20]).refused("Packages.zst");
    let sizeless = reading("", b"Package: app\nVersion: 1\nSize: 7\n").succeeded();
    assert!(sizeless.gaps("installed_bytes", "absent").contains("no Installed-Size for app"));
    assert_eq!(sizeless.parcel["download_bytes"], 7);
}

#[test]
fn each_limit_is_named() {
    reading("", stanzas(&["x".repeat(2000)], "").as_bytes()).refused("1 KiB for a name");
    reading(".zst", &zstd(&[b'x'; 1 << 20]).repeat(900)).refused("32 MiB for one package's record");
    let chain = |length| {
        let links = (0..length).map(|at| format!("p{at}; Depends: p{}", (at + 1) % length));
        Archive::of(&Vec::from_iter(links)).weigh(&["apt:p0"])
    };
    assert_eq!(chain(500).succeeded().parcel["packages"]["count"], 500);
    chain(501).refused("500 dependencies in one chain");

    let archive = Archive::of(&["app"]);
    archive.top.write("dists/stable/Release", format!("SHA256:\n {} {} {PACKAGES}\n", sha256(b""), 2_u64 << 30));
    archive.weigh(&["apt:app"]).refused("1 GiB for an index");
    archive.top.write("dists/stable/InRelease", vec![b'#'; 17 << 20]);
    archive.weigh(&["apt:app"]).refused("16 MiB for a release file");
}

#[test]
#[ignore = "slow without optimisation"]
fn limits_on_packages_and_work_are_named() {
    let many: String = (0..1_000_001).map(|at| format!("Package: p{at}\nVersion: 1\n\n")).collect();
    reading("", many.as_bytes()).refused("1000000 packages");
    let providers: String = (0..10_000).map(|at| format!("Package: p{at}\nVersion: 1\nProvides: v\n\n")).collect();
    let app = format!("Package: app\nVersion: 1\nRecommends: {}\n", "v (= 1), ".repeat(10_000));
    reading("", (providers + &app).as_bytes()).refused("50000000 providers considered");
}

#[test]
fn an_address_without_its_scheme_is_not_repeated() {
    let home = tempfile::tempdir().unwrap();
    for [parcel, repository] in [
        ["apt:a", "--apt-repo=me:hunter2@127.0.0.1:1/debian stable"],
        ["apk:a", "--apk-repo=me:hunter2@127.0.0.1:1/main"],
        ["pkg:a", "--pkg-repo=127.0.0.1:1/repo?token=hunter2"],
    ] {
        let output = support::isoprof(home.path()).args(["weigh", "--format=json", parcel, repository]).output();
        let output = output.unwrap();
        assert!(support::stderr(&output).contains("must begin with https://"), "{output:?}");
        assert!(!String::from_utf8_lossy(&output.stdout).contains("hunter2"), "{output:?}");
    }
}

#[test]
fn a_base_for_another_processor_is_refused_and_one_of_another_release_is_named() {
    let archive =
        Archive::of(&["app; Depends: libc6", "libc6", "base-files 12.4"]).above(&["libc6", "base-files 13.8"]);
    assert!(archive.weigh(&["apt:app"]).succeeded().gaps("base", "note").contains("another release"));
    let archive = archive.above(&["libc6", "base-files 12.1"]);
    assert_eq!(archive.weigh(&["apt:app"]).succeeded().gaps("base", "note"), "");
    let status = "Package: libc6\nVersion: 1\nArchitecture: arm64\nStatus: install ok installed\n";
    archive.top.write("root/var/lib/dpkg/status", status);
    archive.weigh(&["apt:app"]).refused("its packages are for arm64");
}
