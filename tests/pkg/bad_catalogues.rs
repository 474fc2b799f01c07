//! Damaged and oversized catalogues, each under a cap on memory and time.

use serde_json::json;

use crate::repository::{Repository, data, deps, envelope, header, record, zstd};
use crate::run::{Weighed, weigh_capped};

fn reading(file: &str, contents: &[u8]) -> Weighed {
    let repository = Repository::of(&[record("app", json!({}))]);
    repository.write(file, contents);
    weigh_capped(["pkg:app", "--pkg-repo", repository.path()])
}

fn with_data(payload: &[u8]) -> Weighed {
    reading("data.pkg", &envelope(&[("data", payload)]))
}

/// An archive whose `data` is `opening`, then `filler` for up to 1,000 MiB.
fn bomb(opening: &str, filler: &str) -> Vec<u8> {
    let start = zstd(&[header("data", 1000 << 20).as_bytes(), opening.as_bytes()].concat());
    [start, zstd(filler.repeat((1 << 20) / filler.len()).as_bytes()).repeat(1000)].concat()
}

#[test]
fn damage_is_named() {
    let sound = data(&[record("app", json!({}))]);
    let archive = envelope(&[("data", &sound)]);
    reading("data.pkg", b"").failed("*", "holds no file named data");
    reading("data.pkg", &b"<html>".repeat(100)).failed("*", "a web page");
    reading("data.pkg", &b"text".repeat(200)).failed("*", "not a valid tar archive");
    reading("data.pkg", &archive[..archive.len() - 3]).failed("*", "data.pkg");
    reading("meta.conf", b"version = 3;").failed("*", "version 3");
    reading("meta.conf", b"data_archive = \"../data\";").failed("*", "leads out of the repository");
    with_data(&sound[..sound.len() - 2]).failed("*", "records cannot be read");
    with_data(&[&sound[..], b"{}"].concat()).failed("*", "trailing characters");
    with_data(&data(&[record("app", json!({ "pkgsize": -1 }))])).failed("*", "records cannot be read");
    with_data(&data(&[record("app", json!({ "abi": "what" }))])).failed("*", "record 1: `what` is not an ABI");
    with_data(&data(&[])).failed("*", "no package is named app");
}

#[test]
fn what_no_figure_needs_may_be_anything() {
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let start = format!(r#"{{"packages":[{{"name":"app","version":"1","pkgsize":1,"flatsize":2,"new":{deep},"desc":""#);
    assert_eq!(with_data(&[start.as_bytes(), b"caf\xe9\"}]}"].concat()).succeeded().parcel["installed_bytes"], 2);
    reading("meta.conf", b"\xef\xbb\xbfversion = 2;\r\n\r\n  data = \"data\"; # the catalogue\r\n").succeeded();
}

#[test]
fn each_limit_is_named() {
    reading("meta.conf", &vec![b'#'; 2 << 20]).failed("*", "1 MiB for a repository's meta file");
    reading("data.pkg", &zstd(header("data", 2 << 30).as_bytes())).failed("*", "1 GiB for a catalogue");
    reading("data.pkg", &envelope(&[("data.sig", &vec![0; 2 << 20])])).failed("*", "1 MiB for a signature");
    reading("data.pkg", &envelope(&[("x", &b""[..]); 100])).failed("*", "64 members");
    with_data(&data(&[record(&"x".repeat(5000), json!({}))])).failed("*", "1 KiB for a name");
    for (opening, filler) in [("", " "), (r#"{"packages":[{"name":""#, "x"), (r#"{"groups":"#, "[")] {
        reading("data.pkg", &bomb(opening, filler)).failed("*", "8 MiB for one record");
    }
}

#[test]
fn endless_records_are_refused() {
    let endless = bomb(r#"{"packages":["#, r#"{"name":"a","version":""},"#);
    reading("data.pkg", &endless).failed("*", "500000 packages");
}

#[test]
fn a_long_chain_of_dependencies_is_followed() {
    let link = |at: usize| record(&format!("p{at}"), json!({ "deps": deps(&[&format!("p{}", (at + 1) % 3000)]) }));
    let records: Vec<_> = (0..3000).map(link).chain([record("app", json!({ "deps": deps(&["p0"]) }))]).collect();
    assert_eq!(with_data(&data(&records)).succeeded().parcel["packages"]["count"], 3001);
}
