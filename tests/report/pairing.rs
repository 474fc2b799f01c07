//! `diff` sets each parcel against its old self, and judges no growth between unlike ones.

use serde_json::{Value, json};

use crate::made_up::{image, weighing};
use crate::support;
use crate::workspace::{Workspace, assert_says};

/// The subjects of a diff of images with these names.
fn subjects(old: &[&str], new: &[&str]) -> Vec<String> {
    let record = |names: &[&str]| weighing(&Vec::from_iter(names.iter().map(|name| image(name, 1, &[]))));
    let workspace = Workspace::with(&[("old", &record(old)), ("new", &record(new))]);
    let diff = support::json(&workspace.command("diff old.json new.json --format json").output().unwrap());
    let changes = diff["diff"]["changes"].as_array().unwrap().iter();
    let mut subjects: Vec<String> = changes.map(|change| change["subject"].as_str().unwrap().to_owned()).collect();
    subjects.dedup();
    subjects
}

fn running(name: &str, program: &str) -> Value {
    let mut parcel = image(name, 1, &[]);
    parcel["needed"] = json!({"files": 1, "bytes": 1, "roots": ["/entrypoint.sh", program]});
    parcel
}

#[test]
fn order_decides_nothing() {
    assert_eq!(subjects(&["a", "b"], &["b", "a"]), ["b", "a"]);
    assert_eq!(subjects(&["app:1", "db:1"], &["db:2", "app:2"]), ["db:1 → db:2", "app:1 → app:2"]);
    assert_eq!(
        subjects(&["oci:a:1", "oci:b:1"], &["oci:b:f0", "oci:a:e1"]),
        ["oci:b:1 → oci:b:f0", "oci:a:1 → oci:a:e1"]
    );
    assert_eq!(subjects(&["a-1.tar", "b-1.tar"], &["b-2.tar", "a-2.tar"]), ["b-1.tar → b-2.tar", "a-1.tar → a-2.tar"]);
    assert_eq!(subjects(&["a:1", "a:1-slim"], &["a:2-slim", "a:2"]), ["a:1-slim → a:2-slim", "a:1 → a:2"]);
    assert_eq!(subjects(&["a", "h:5000/b"], &["h:5000/b:2", "docker.io/library/a@sha256:0"]).len(), 2);
}

#[test]
fn what_is_left_over_or_could_be_either_is_not_paired() {
    assert_eq!(subjects(&["app", "db"], &["app", "cache"]), ["app", "cache", "db"]);
    assert_eq!(subjects(&["a:1", "a:2"], &["a:3", "a:4"]), ["a:3", "a:4", "a:1", "a:2"]);
}

#[test]
fn growth_is_judged_only_between_like_parcels() {
    let with = |name: &str, field: &str, value: &str| {
        let mut parcel = image(name, 1, &[]);
        parcel[field] = json!(value);
        parcel
    };
    for (old, new, unlike) in [
        (image("old.tar", 1, &[]), image("new.tar", 1, &[]), None),
        (image("app:1", 1, &[]), image("ghcr.io/us/app:2", 1, &[]), None),
        (running("app:1", "/bin/a"), running("app:2", "/bin/b"), None),
        (running("app:1", "/bin/a"), running("app-slim:1", "/usr/bin/a"), None),
        (image("nginx", 1, &[]), image("redis", 1, &[]), Some("different programs")),
        (running("old.tar", "/bin/a"), running("new.tar", "/bin/b"), Some("different programs")),
        (running("oci:out1", "/bin/a"), running("oci:out2", "/bin/b"), Some("different programs")),
        (with("pkg:nginx", "kind", "pkg"), with("pkg:curl", "kind", "pkg"), Some("different programs")),
        (image("nginx", 1, &[]), with("pkg:nginx", "kind", "pkg"), Some("different kinds")),
        (image("app", 1, &[]), with("app", "platform", "linux/arm64"), Some("different platforms")),
    ] {
        let workspace = Workspace::with(&[("old", &weighing(&[old])), ("new", &weighing(&[new]))]);
        let stderr = workspace.stderr("diff old.json new.json --budget installed=0", unlike.is_some().into());
        assert_says(&stderr, unlike.as_slice());
    }
}
