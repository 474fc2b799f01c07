//! `isoprof diff`.

use serde_json::{Value, json};

use crate::made_up::{fence_run, image, result, weighing};
use crate::support;
use crate::workspace::{Workspace, assert_says};

fn diff(old: &Value, new: &Value) -> (String, Value) {
    let workspace = Workspace::with(&[("old", old), ("new", new)]);
    let json = support::json(&workspace.run("diff old.json new.json --format json", 0));
    (workspace.stdout("diff old.json new.json"), json["diff"].clone())
}

#[test]
fn packages_and_bytes_are_compared_across_a_new_tag() {
    let old = weighing(&[image("app:1", 10_000_000, &[("kept", "1"), ("gone", "1"), ("bumped", "1")])]);
    let new = weighing(&[image("app:2", 12_000_000, &[("kept", "1"), ("fresh", "3"), ("bumped", "2")])]);
    let (text, json) = diff(&old, &new);
    assert_says(
        &text,
        &["app:1 → app:2: download +2.00 MB (+20.0%)", "1 package added, 1 package removed and 1 package changed"],
    );
    let packages = json["packages"].as_array().unwrap().iter();
    let packages: Vec<_> = packages
        .map(|each| json!([each["name"], each["old_version"], each["new_version"], each["growth_bytes"]]))
        .collect();
    assert_eq!(
        json!(packages),
        json!([["bumped", "1", "2", 0], ["fresh", null, "3", 1000], ["gone", "1", null, -1000]])
    );
}

#[test]
fn a_second_version_of_one_package_is_a_change() {
    let old = weighing(&[image("a", 1, &[("kernel", "1")])]);
    let new = weighing(&[image("a", 1, &[("kernel", "1"), ("kernel", "2")])]);
    assert_eq!(diff(&old, &new).1["packages"][0]["new_version"], "1, 2");
}

#[test]
fn an_unreadable_database_is_not_a_removal_of_every_package() {
    let old = weighing(&[image("a", 1, &[("libc", "1")])]);
    let mut new = old.clone();
    new["parcels"][0]["packages"] = Value::Null;
    new["parcels"][0]["gaps"] = json!([{"field": "packages", "kind": "failed", "reason": "the database is damaged"}]);
    let (text, json) = diff(&old, &new);
    assert_eq!(json["packages"], json!([]));
    assert_says(&text, &["packages of a: in the new record, the database is damaged"]);
}

#[test]
fn only_a_move_beyond_both_uncertainties_counts() {
    // The half-widths 3 and 4 join to 5.
    let old = fence_run(&[result("seccomp", "io", 10.0, 3.0), result("seccomp", "open", 10.0, 3.0)]);
    let new = fence_run(&[result("seccomp", "io", 14.9, 4.0), result("seccomp", "open", 15.1, 4.0)]);
    let (text, json) = diff(&old, &new);
    let moved = json["changes"].as_array().unwrap().iter().filter(|change| change["moved"] == true);
    assert_eq!(moved.map(|change| change["probe"].as_str()).collect::<Vec<_>>(), [Some("open")]);
    assert_says(&text, &["seccomp on open +10.0% +15.1% +5.1 points +0.1 to +10.1"]);
    assert!(!text.contains("seccomp on io"));
}

#[test]
fn unlike_runs_are_flagged() {
    let old = fence_run(&[result("seccomp", "io", 10.0, 1.0)]);
    let mut new = fence_run(&[result("seccomp", "io", 30.0, 1.0)]);
    new["host"]["cpu"] = json!("Another CPU");
    new["fence"]["protocol"] = json!("lmbench");
    assert_says(
        &diff(&old, &new).0,
        &["the records differ in CPU and protocol", "the records use different protocols"],
    );
}

#[test]
fn records_with_nothing_in_common_fail() {
    let workspace = Workspace::with(&[("old", &fence_run(&[])), ("new", &weighing(&[image("a", 1, &[])]))]);
    assert_says(&workspace.stderr("diff old.json new.json", 1), &["no figure in common"]);
}

#[test]
fn a_cold_start_that_only_followed_the_machine_has_not_moved() {
    let starting_in = |control: f64, seccomp: f64| {
        let start = |fence, ms: f64| json!({"fence": fence, "median_ms": ms, "ci95_ms": [ms - 0.1, ms + 0.1]});
        let mut record = fence_run(&[result("seccomp", "syscall", 10.0, 0.5)]);
        record["fence"]["cold_start"] = json!([start("control", control), start("seccomp", seccomp)]);
        record
    };
    let has_moved = |control, seccomp| {
        let (_, json) = diff(&starting_in(2.0, 4.0), &starting_in(control, seccomp));
        let mut changes = json["changes"].as_array().unwrap().iter();
        let change = changes.find(|change| change["quantity"] == "cold-start" && change["subject"] == "seccomp");
        change.unwrap()["moved"].as_bool().unwrap()
    };
    assert!(!has_moved(2.5, 5.0), "both are a quarter slower");
    assert!(!has_moved(1.5, 3.0), "both are a quarter faster");
    assert!(!has_moved(2.5, 4.0), "only the control changed");
    assert!(has_moved(2.0, 5.0));
    assert!(has_moved(2.5, 6.0));
}
