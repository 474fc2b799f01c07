//! Services in the headline, in budgets and in a diff.

use serde_json::{Value, json};

use crate::made_up::{every_field_and_a_service, service, serving};
use crate::workspace::{Workspace, assert_says, report};

#[test]
fn the_headline_is_about_the_service_and_the_probes_follow() {
    let text = report(&every_field_and_a_service(), "");
    assert!(text.contains("web:1 takes 40.0") && text.find("web:1 takes") < text.find("By the probes"), "{text}");
    assert!(!text.contains("the parcels' programs"), "{text}");
}

#[test]
fn each_budget_is_held_against_every_fence_that_was_asked_for() {
    let workspace = Workspace::with(&[("run", &serving(&[service("web:1", 50.0)]))]);
    for (passing, failing) in [
        ("latency=49.6%", "latency=49%"),
        ("p99=3ms", "p99=2.9ms"),
        ("first-response=150ms", "first-response=0.14s"),
        ("memory=20MB", "memory=19MB"),
    ] {
        workspace.run(&format!("report run.json --budget {passing}"), 0);
        assert_says(&workspace.stderr(&format!("report run.json --budget {failing}"), 3), &["podman+pasta on web:1"]);
    }
}

#[test]
fn a_budget_never_passes_on_a_figure_that_is_missing() {
    let without = |field: &str| {
        let mut cut = service("web:1", 50.0);
        cut["results"][2].as_object_mut().unwrap().remove(field);
        serving(&[cut])
    };
    let unserved =
        serving(&[json!({"parcel": "web:1", "gaps": [{"field": "*", "kind": "failed", "reason": "no such image"}]})]);
    let records = [
        ("latency=90%", without("latency")),
        ("p99=1s", without("tail")),
        ("memory=1GB", without("memory_bytes")),
        ("memory=1GB", unserved),
    ];
    for (budget, record) in records {
        let complaint = Workspace::with(&[("run", &record)]).stderr(&format!("report run.json --budget {budget}"), 1);
        assert_says(&complaint, &["could not be checked"]);
    }
}

fn diff(change: impl FnOnce(&mut Value), options: &str, code: i32) -> String {
    let mut new = service("web:2", 60.0);
    change(&mut new);
    let workspace = Workspace::with(&[("old", &serving(&[service("web:1", 50.0)])), ("new", &serving(&[new]))]);
    let output = workspace.run(&format!("diff old.json new.json {options}"), code);
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn a_diff_pairs_two_versions_of_a_service_and_judges_growth_beyond_its_noise() {
    assert_says(&diff(|_| (), "--budget latency=5%", 3), &["latency of web:2 in podman+pasta", "+10.0 points"]);
    // Its first response is 7% later, which its intervals allow for.
    diff(|_| (), "--budget first-response=1% --budget latency=10%", 0);
}

#[test]
fn a_diff_does_not_subtract_figures_of_unlike_loads() {
    assert_says(&diff(|new| new["connections"] = json!(64), "--budget latency=50%", 1), &["different loads"]);
    assert_says(
        &diff(|new| new["results"][2]["tail"]["rate_rps"] = json!(1e3), "--budget p99=1s", 1),
        &["different rates"],
    );
}
