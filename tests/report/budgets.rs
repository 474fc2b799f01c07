//! `--budget`: 0 within it, 3 over it, 1 when it could not be checked, 2 when it makes no sense.

use serde_json::{Value, json};

use crate::made_up::{fence_run, image, result, weighing};
use crate::support;
use crate::workspace::{Workspace, assert_says};

#[track_caller]
fn assert_exits(workspace: &Workspace, command: &str, cases: &[(&str, i32)]) {
    for (budget, code) in cases {
        workspace.run(&format!("{command} --budget '{budget}'"), *code);
    }
}

#[test]
fn a_parcel_may_reach_its_limit_and_not_pass_it() {
    let workspace =
        Workspace::with(&[("a", &weighing(&[image("small", 1, &[]), image("app", 50_000_001, &[("libc", "1")])]))]);
    assert_exits(
        &workspace,
        "report a.json",
        &[
            ("download=50000001", 0),
            ("download=50MB", 3),
            ("download=50 MiB", 0),
            ("installed=1.5g", 0),
            ("installed=0.15g", 3),
            ("packages=1", 0),
            ("packages=0", 3),
            ("executables=10", 0),
            ("executables=9", 3),
            ("download=5%", 2),
            ("weight=1MB", 2),
            ("download", 2),
        ],
    );
    let output = workspace.run("report a.json --budget download=50MB --format json", 3);
    assert_says(&support::stderr(&output), &["budget download=50MB exceeded by app: 50.0 MB, 1 B over"]);
    assert_eq!(support::json(&output)["budgets"][1]["outcome"], "exceeded");
}

#[test]
fn an_overhead_is_over_only_when_its_whole_interval_is() {
    let denied = json!({"fence": "seccomp", "probe": "open", "status": "denied"});
    let lacking = json!({"fence": "jail", "probe": "io", "status": "unavailable"});
    let results = [result("control", "io", 50.0, 1.0), result("seccomp", "io", 6.0, 2.0), denied, lacking];
    let mut record = fence_run(&results);
    record["fence"]["fences"] = json!([{"fence": "jail", "requested": false}]);
    let workspace = Workspace::with(&[("a", &record)]);
    assert_exits(
        &workspace,
        "report a.json",
        &[
            ("overhead=9%", 0),
            ("overhead=5%", 0),
            ("overhead=4%", 0),
            ("overhead=3.9%", 3),
            ("cold-start=4ms", 0),
            ("cold-start=3.9ms", 3),
        ],
    );
    assert_says(
        &workspace.stdout("report a.json --budget overhead=5%"),
        &["passed; its interval reaches past the limit"],
    );
}

#[test]
fn a_budget_that_could_not_be_checked_never_passes() {
    let cheap = result("seccomp", "io", 0.0, 0.5);
    let changed = |pointer: &str, value: Value| {
        let mut record = fence_run(std::slice::from_ref(&cheap));
        record["partial"] = json!(false);
        *record.pointer_mut(pointer).unwrap() = value;
        record
    };
    let mut requested = fence_run(&[
        cheap.clone(),
        json!({"fence": "jail", "probe": "io", "status": "unavailable", "reason": "no jails"}),
    ]);
    requested["fence"]["fences"] = json!([{"fence": "jail", "requested": true}]);
    for (record, budget, cause) in [
        (fence_run(std::slice::from_ref(&cheap)), "download=1GB", "no download figure"),
        (fence_run(&[]), "overhead=5%", "no overhead figure"),
        (weighing(&[json!({"name": "a"})]), "packages=100", "does not hold it"),
        (changed("/fence/results/1/ci95_pct", Value::Null), "overhead=5%", "no interval"),
        (changed("/fence/cold_start", json!([])), "cold-start=1s", "was not measured"),
        (changed("/partial", json!(true)), "overhead=5%", "interrupted"),
        (requested.clone(), "overhead=5%", "no jails"),
        (requested, "cold-start=1s", "no jails"),
    ] {
        let workspace = Workspace::with(&[("a", &record)]);
        for command in ["report a.json", "diff a.json a.json"] {
            assert_says(
                &workspace.stderr(&format!("{command} --budget {budget}"), 1),
                &["could not be checked", cause],
            );
        }
    }
}

#[test]
fn diff_holds_growth_to_a_budget() {
    let record = |download, packages: &[_], overhead, start| {
        let mut record = fence_run(&[result("seccomp", "io", overhead, 0.5)]);
        record["fence"]["cold_start"][1] = json!({"fence": "seccomp", "median_ms": start});
        record["parcels"] = json!([image("app", download, packages)]);
        record
    };
    let (old, new) = (record(50_000_000, &[], 10.0, 4.0), record(55_000_000, &[("libc", "1")], 13.0, 6.0));
    let workspace = Workspace::with(&[("old", &old), ("new", &new)]);
    assert_exits(
        &workspace,
        "diff old.json new.json",
        &[
            ("download=5MB", 0),
            ("download=4.9MB", 3),
            ("download=10%", 0),
            ("download=9%", 3),
            ("packages=1", 0),
            ("packages=0", 3),
            ("packages=50%", 1),
            ("overhead=2.5%", 0),
            ("overhead=2%", 3),
            ("cold-start=2ms", 0),
            ("cold-start=49%", 3),
        ],
    );
    assert_exits(&workspace, "diff new.json old.json", &[("download=0", 0), ("packages=0", 0), ("overhead=0%", 0)]);
}

#[test]
fn a_fresh_run_is_gated_and_still_written() {
    let workspace = Workspace::with(&[]);
    std::fs::create_dir(workspace.path("root")).unwrap();
    workspace.write("root/file", [0; 2000]);
    assert_exits(&workspace, "weigh dir:root -o out.json", &[("installed=2kB", 0), ("download=1GB", 1)]);
    workspace.run("weigh dir:root dir:missing -o over.json --budget installed=1kB", 3);
    assert_says(&workspace.stdout("report over.json"), &["dir:root is 2.00 kB installed"]);
}

/// Downloads that are wholly, partly and not at all compressed, of which `saved` and `mixed` have these gaps.
fn assert_unlike_downloads_are_not_judged(saved: Value, mixed: Value) {
    let noted = |mut gap: Value| {
        gap["field"] = json!("download_bytes");
        gap["kind"] = json!("note");
        let mut parcel = image("app", 3_000, &[]);
        parcel["gaps"] = json!([gap]);
        weighing(&[parcel])
    };
    let pulled = weighing(&[image("app", 2_000, &[])]);
    let workspace = Workspace::with(&[("saved", &noted(saved)), ("mixed", &noted(mixed)), ("pulled", &pulled)]);
    for records in ["saved.json pulled.json", "saved.json mixed.json", "mixed.json pulled.json"] {
        assert_exits(&workspace, &format!("diff {records}"), &[("download=0", 1), ("installed=0", 0)]);
    }
    assert_exits(&workspace, "diff saved.json saved.json", &[("download=0", 0)]);
}

#[test]
fn a_gaps_code_decides_and_its_words_do_not() {
    assert_unlike_downloads_are_not_judged(
        json!({"code": "uncompressed", "reason": "in other words"}),
        json!({"code": "partly_uncompressed", "reason": "2 of 2 layers are saved uncompressed"}),
    );
}

#[test]
fn a_record_without_codes_gets_them_from_the_words_that_it_was_saved_with() {
    assert_unlike_downloads_are_not_judged(
        json!({"reason": "2 of 2 layers are saved uncompressed; a registry would send less"}),
        json!({"reason": "1 of 2 layers are saved uncompressed and the rest compressed; a registry would send less"}),
    );
}
