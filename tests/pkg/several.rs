//! Plans across several repositories.

use serde_json::json;

use crate::repository::{Repository, deps, record};
use crate::run::{Weighed, weigh};
use crate::signer::Signer;
use crate::{repository, sample};

fn across(repositories: &[&Repository], arguments: &[&str]) -> Weighed {
    weigh(repositories.iter().flat_map(|one| ["--pkg-repo", one.path()]).chain(arguments.iter().copied()))
}

#[test]
fn a_package_comes_from_the_repository_with_its_highest_version_or_else_the_first() {
    let ports = Repository::of(&[
        record("app", json!({ "deps": deps(&["driver", "tool"]), "shlibs_required": ["libq.so.1"] })),
        record("driver", json!({ "shlibs_provided": ["libq.so.1"] })),
        record("tool", json!({ "pkgsize": 1 })),
        record("pkg", json!({ "pkgsize": 77 })),
    ]);
    let kmods = Repository::of(&[
        record("driver", json!({ "version": "2.0" })),
        record("tool", json!({ "pkgsize": 2 })),
        record("q", json!({ "shlibs_provided": ["libq.so.1"] })),
    ]);
    let weighed = across(&[&ports, &kmods], &["pkg:app"]).succeeded();
    assert_eq!((weighed.each("name"), weighed.each("version")), ("app driver q tool".into(), "1.0 2.0 1.0 1.0".into()));
    assert_eq!(weighed.parcel["download_bytes"], 301);
    let listed = &weighed.parcel["repositories"];
    assert_eq!((&listed[0]["bootstrap_bytes"], &listed[1]["location"]), (&json!(77), &json!(kmods.path())));
    assert_eq!(listed[1]["index_bytes"], kmods.file("data.pkg").metadata().unwrap().len());
    assert_eq!(across(&[&kmods, &ports], &["pkg:app"]).parcel["download_bytes"], 302);
    across(&[&kmods, &ports], &["pkg:ap"]).refused("did you mean app?");
}

#[test]
fn each_package_is_read_from_its_own_repository() {
    let other = Repository::of(&[record("app", json!({}))]);
    let weighed = across(&[&other, &sample::copy()], &["pkg:hello", "--pkg-files"]).succeeded();
    assert_eq!(weighed.parcel["executables"]["count"], 2);
}

#[test]
fn all_must_be_for_one_system_and_all_must_be_signed() {
    let of = |abi| Repository::of(&[record("app", json!({ "abi": abi }))]);
    let (new, old) = (of("FreeBSD:15:amd64"), of("FreeBSD:14:amd64"));
    across(&[&new, &old], &["pkg:app"]).refused("is for FreeBSD:14:amd64, but another is for FreeBSD:15:amd64");
    assert_eq!(across(&[&of("FreeBSD:*:*"), &old], &["pkg:app"]).parcel["repository"]["abi"], "FreeBSD:14:amd64");

    let Some(signer) = Signer::rsa() else { return };
    let (signed, data) = (of("*"), repository::data(&[record("app", json!({}))]));
    signed.write("data.pkg", signer.archive(&data, &data));
    signer.list_as("trusted");
    across(&[&signed], &["pkg:app", "--pkg-keys", signer.home.path()]).succeeded();
    across(&[&signed, &new], &["pkg:app", "--pkg-keys", signer.home.path()]).refused("is not signed");
}

#[test]
fn a_base_is_skipped_where_it_is_current_and_upgraded_where_it_is_not() {
    let offered = ["current", "old"].map(|name| record(name, json!({})));
    let app = record("app", json!({ "deps": deps(&["current", "old", "local"]) }));
    let repository = Repository::of(&[&offered[..], &[app]].concat());
    repository.write("root/var/db/pkg/local.sqlite", "");
    let database = rusqlite::Connection::open(repository.file("root/var/db/pkg/local.sqlite")).unwrap();
    let rows = "(1, 'current', '1.0', '*'), (2, 'old', '0.9', '*'), (3, 'local', '1', '*')";
    let tables = "CREATE TABLE packages (id, name, version, arch); CREATE TABLE files (path, package_id)";
    database.execute_batch(&format!("{tables}; INSERT INTO packages VALUES {rows}")).unwrap();
    let weighed = across(&[&repository], &["pkg:app", &format!("--base=dir:{}/root", repository.path())]).succeeded();
    assert_eq!(weighed.each("name"), "app old");
}

#[test]
fn a_hidden_package_can_be_named_and_is_told_of_where_only_it_would_do() {
    let older = Repository::of(&[
        record("app", json!({ "shlibs_required": ["libq.so.1"] })),
        record("q", json!({ "shlibs_provided": ["libq.so.1"] })),
    ]);
    let newer = Repository::of(&[record("q", json!({ "version": "2.0" }))]);
    let weighed = across(&[&older, &newer], &["pkg:app"]).succeeded();
    assert!(weighed.parcel["gaps"].to_string().contains("only q-1.0 provides libq.so.1"), "{}", weighed.parcel);
    assert_eq!(across(&[&older, &newer], &["pkg:q-1.0"]).succeeded().each("version"), "1.0");
}

#[test]
fn a_base_of_packages_has_only_their_libraries() {
    let of_the_base = |name, library| record(name, json!({ "origin": "base", "shlibs_provided": [library] }));
    let repository = Repository::of(&[
        record("app", json!({ "shlibs_required": ["libc.so.7", "libz.so.6"] })),
        record("other-z", json!({ "shlibs_provided": ["libz.so.6"] })),
        of_the_base("FreeBSD-clibs", "libc.so.7"),
        of_the_base("FreeBSD-zlib", "libz.so.6"),
    ]);
    assert_eq!(across(&[&repository], &["pkg:app"]).succeeded().each("name"), "app");
    let weighed = across(&[&repository], &["pkg:app", "--base=pkg:FreeBSD-clibs"]).succeeded();
    assert_eq!(weighed.each("name"), "FreeBSD-zlib app");
}
