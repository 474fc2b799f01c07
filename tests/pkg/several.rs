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
