//! `--format cyclonedx`.

use std::process::Command;

use serde_json::{Value, json};

use crate::rig::{Home, Image, Store, Tar, go_program, jar, rust_program};
use crate::support;

/// Checks each file against the schema that CycloneDX's own library carries.
const VALIDATE: &str = "
import sys
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
for path in sys.argv[1:]:
    error = JsonStrictValidator(SchemaVersion.V1_6).validate_str(open(path).read())
    if error: sys.exit(f'{path}: {error}')
";

/// With `one.cdx.json` of one image, and `several.cdx.json` of it twice and of a parcel that is missing.
fn home_with_bills() -> Home {
    let pom = b"groupId=org.a\nartifactId=b\nversion=1.0";
    let tar = Tar::new()
        .dpkg(&[("libstdc++6", &[])])
        .file("usr/lib/os-release", "ID=ubuntu\nVERSION_ID=\"24.04\"\n")
        .symlink("etc/os-release", "../usr/lib/os-release")
        .file("Py_Thing.egg-info", "Name: Py_Thing\nVersion: 1+local\n")
        .file("node_modules/@s/a/package.json", r#"{"name": "@s/a", "version": "1.0.0"}"#)
        .file("b.jar", jar(&[("META-INF/maven/org.a/b/pom.properties", pom)], false))
        .file("specifications/c-1.gemspec", "s.name = \"c\"\ns.version = \"1\"")
        .program("go", go_program("mod\ta.test/d\tv1.0.0\t\n", 0))
        .program("rust", rust_program(&json!({"packages": [{"name": "e", "version": "0.1.0", "root": true}]})));
    let home = Home::new();
    Store::of(&Image::of([tar])).write(&home.path("layout"));
    home.weigh(&["oci:layout", "-o", "-", "-o", "one.cdx.json"]).parcel();
    home.weigh(&["oci:layout", "oci:layout", "oci:missing", "-o", "-", "-o", "several.cdx.json"]).failed("missing");
    home
}

#[test]
fn every_package_has_its_purl_and_an_unread_parcel_is_incomplete() {
    let home = home_with_bills();
    let read = |name| -> Value { serde_json::from_slice(&std::fs::read(home.path(name)).unwrap()).unwrap() };
    let one = read("one.cdx.json");
    let purls: Vec<_> = one["components"].as_array().unwrap().iter().filter_map(|it| it["purl"].as_str()).collect();
    assert_eq!(
        purls,
        [
            "pkg:deb/ubuntu/libstdc%2B%2B6@1.0?arch=all&distro=ubuntu-24.04",
            "pkg:pypi/py-thing@1%2Blocal",
            "pkg:npm/%40s/a@1.0.0",
            "pkg:maven/org.a/b@1.0",
            "pkg:gem/c@1",
            "pkg:golang/a.test/d@v1.0.0",
            "pkg:golang/stdlib@1.22.3",
            "pkg:cargo/e@0.1.0",
        ]
    );
    assert_eq!(one["compositions"], Value::Null);
    assert_eq!(
        read("several.cdx.json")["compositions"],
        json!([{"aggregate": "incomplete", "assemblies": ["parcel-3"]}])
    );
}

#[test]
fn a_bill_fits_the_published_schema() {
    let python = std::env::var_os("ISOPROF_CYCLONEDX_PYTHON");
    let Some(python) = support::need("cyclonedx", python.is_some()).then_some(python).flatten() else { return };
    let home = home_with_bills();
    let validate = |names: &[&str]| {
        let paths = names.iter().map(|name| home.path(name));
        Command::new(&python).args(["-c", VALIDATE]).args(paths).output().unwrap()
    };
    let outcome = validate(&["one.cdx.json", "several.cdx.json"]);
    assert!(outcome.status.success(), "{}", support::stderr(&outcome));
    home.write("bad.json", std::fs::read_to_string(home.path("one.cdx.json")).unwrap().replace("library", "book"));
    assert!(support::stderr(&validate(&["bad.json"])).contains("book"));
}
