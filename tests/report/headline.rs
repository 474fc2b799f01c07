//! The headline follows the figures, and its limits stand in the same block.

use serde_json::{Value, json};

use crate::made_up::{every_field, fence_run, image, result, weighing};
use crate::workspace::{FORMATS, Workspace, assert_says, report};

/// The quotation with which the Markdown begins.
fn headline(record: &Value, options: &str) -> String {
    let markdown = report(record, &format!("--format markdown {options}"));
    markdown.lines().filter_map(|line| line.strip_prefix('>')).collect::<Vec<_>>().join("\n").replace("**", "")
}

#[test]
fn each_fence_is_described_by_its_verdicts() {
    let record = fence_run(&[
        result("landlock", "syscall", 5.0, 0.5),
        result("seccomp", "syscall", 19.5, 0.4),
        result("namespaces", "syscall", 0.2, 0.3),
        result("runc", "syscall", 40.0, 45.0),
        result("cgroup", "syscall", -3.0, 0.5),
        json!({"fence": "capsicum", "probe": "open", "status": "denied", "reason": "ECAPMODE"}),
    ]);
    assert_says(
        &headline(&record, ""),
        &[
            "In a virtual machine, the largest overhead is seccomp on syscall: +19.5% ±0.4, or 39.0 ns more.",
            "Also slower, at worst: landlock +5.0% ±0.5 on syscall.",
            "namespaces is within 1% of the host on syscall.",
            "runc is too noisy to judge: the intervals reach +85.0%.",
            "Faster than the host: cgroup -3.0% ±0.5 on syscall.",
            "capsicum denies open.",
        ],
    );
}

#[test]
fn a_cost_that_was_not_found_comes_with_its_ceiling() {
    let record = fence_run(&[result("jail", "syscall", 0.5, 1.5)]);
    assert_says(
        &headline(&record, ""),
        &["jail is not measurably slower, though up to +2.0% could hide in the noise."],
    );
}

#[test]
fn stalls_that_a_median_hides_are_shown() {
    let mut record = fence_run(&[result("cgroup", "syscall", -0.1, 0.5)]);
    record["fence"]["results"][1]["total_overhead_pct"] = json!(132.0);
    assert_says(&report(&record, ""), &["By summed time: cgroup +132% on syscall."]);
}

#[test]
fn the_conditions_stand_beside_the_answer() {
    let unavailable = json!({"fence": "jail", "probe": "syscall", "status": "unavailable", "reason": "not FreeBSD"});
    let mut record = fence_run(&[result("seccomp", "syscall", 19.5, 0.4), unavailable]);
    assert_says(
        &headline(&record, ""),
        &[
            "Test CPU, Linux 6.12, a virtual machine (KVM)",
            "Mitigations: on for meltdown",
            "95% intervals of the host against itself reach 0.4% (syscall)",
            "Not measured: jail (unavailable here)",
        ],
    );
    record["host"]["emulated"] = json!(true);
    assert!(headline(&record, "").trim_start().starts_with("Under emulation"));
}

#[test]
fn freebsds_mitigations_are_given_in_its_own_terms() {
    let mut record = fence_run(&[result("jail", "syscall", 0.1, 0.4)]);
    record["host"] = json!({"os": "freebsd", "kernel": "15.0", "hypervisor": "none",
        "mitigations": {"vm.pmap.pti": "1", "hw.ibrs_active": "0", "hw.ibrs_disable": "1"}});
    assert_says(
        &headline(&record, ""),
        &[
            "On bare metal, jail is within 1% of the host on syscall.",
            "Mitigations: vm.pmap.pti=1, hw.ibrs_active=0; 3 settings recorded",
        ],
    );
}

#[test]
fn a_control_that_seems_unequal_is_called_out() {
    let record = fence_run(&[result("control", "io", 2.0, 0.5), result("seccomp", "io", 2.0, 0.5)]);
    assert_says(&headline(&record, ""), &["reach 2.5% (io), and miss zero on io"]);
}

#[test]
fn a_published_protocol_gets_its_control_and_no_verdict() {
    let series = |fence: &str, fenced: f64, overhead: f64| {
        json!({"fence": fence, "probe": "io", "status": "measured", "overhead_pct": overhead, "verdict": "inconclusive",
            "series": {"operations": 200_000, "host_median_ms": 500.0, "fenced_median_ms": fenced,
                "host_ms": vec![500.0; 5], "fenced_ms": vec![fenced; 5]}})
    };
    let mut record = fence_run(&[]);
    record["fence"] =
        json!({"protocol": "capbench", "results": [series("control", 520.0, 4.0), series("jail", 501.5, 0.3)]});
    assert_says(
        &report(&record, ""),
        &[
            "capbench finds jail +0.3%; the host against itself, +4.0%.",
            "capbench gives no interval",
            "200,000 times; median of 5",
            "jail 500.0 ms 501.5 ms +0.3%",
        ],
    );
}

#[test]
fn a_download_is_never_set_against_an_installed_size() {
    let root = json!({"name": "dir:root", "kind": "dir", "installed_bytes": 6_000_000,
        "gaps": [{"field": "download_bytes", "kind": "absent", "reason": "a directory is not downloaded"}]});
    assert_says(
        &report(&weighing(&[image("app", 1_000_000, &[]), root]), ""),
        &[
            "Counting the base system, app is 3.00 MB installed and dir:root 6.00 MB.",
            "dir:root no figure",
            "a directory is not downloaded",
        ],
    );
}

#[test]
fn parcels_that_are_not_alike_are_flagged_across_records_too() {
    let changed = |changes: Value| {
        let mut parcel = image("other", 2_000, &[("web", "2.0")]);
        parcel.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        weighing(&[parcel])
    };
    let uncompressed = json!([{"field": "download_bytes", "kind": "note", "reason": "saved uncompressed"}]);
    let workspace = Workspace::with(&[
        ("a", &weighing(&[image("app", 1_000, &[("web", "1.0")])])),
        ("pkg", &changed(json!({"kind": "pkg", "name": "pkg:www/web"}))),
        ("arm", &changed(json!({"platform": "linux/arm64"}))),
        ("raw", &changed(json!({"gaps": uncompressed}))),
    ]);
    for (other, limit) in [("arm", "the platforms differ"), ("raw", "compare installed sizes")] {
        assert_says(&workspace.stdout(&format!("report a.json {other}.json")), &["Not alike", limit]);
        assert_says(&workspace.stdout(&format!("diff a.json {other}.json")), &["not like for like", limit]);
    }
    assert_says(&workspace.stdout("diff a.json pkg.json"), &["not like for like", "its own base system"]);
    assert_says(&workspace.stdout("report a.json pkg.json"), &["so they cannot be compared", "web is at 1.0 and 2.0"]);
    assert_says(&workspace.stdout("report a.json raw.json"), &["app (a) is 3.00 kB installed and other (raw) 6.00 kB"]);
    assert!(!workspace.stdout("diff a.json a.json").contains("like"));
}

#[test]
fn a_partial_record_says_so_in_every_format() {
    let mut record = fence_run(&[result("seccomp", "syscall", 19.5, 0.4)]);
    record["partial"] = json!(true);
    let marks = ["Partial results:", "\"partial\": true", "Partial results:", ",true", "Partial results:"];
    for (format, mark) in FORMATS.iter().zip(marks) {
        let workspace = Workspace::with(&[("a", &record)]);
        assert_says(&workspace.stdout(&format!("report a.json --format {format}")), &[mark]);
        assert_says(&workspace.stdout(&format!("diff a.json a.json --format {format}")), &[mark]);
    }
}

#[test]
fn every_part_of_a_record_is_shown() {
    assert_says(
        &report(&every_field(), "--details"),
        &[
            "The cause of docker's cost: seccomp on syscall.",
            "unexplained +0.5% -0.1 to +1.1",
            "docker's seccomp was timed with a smaller filter.",
            "use a shorter profile. The price: more system calls are exposed.",
            "rollback 12.0 ms",
            "teardown 5.00 ms (timed apart)",
            "dockerd 80.0 MB",
            "a ZFS dataset that takes 200 kB",
            "left out ip4.addr",
            "seccomp mode 0 2",
            "docker 9.00 ms 9.50 ms 3.00 MB 3.10 MB",
            "The images share 30.0 MB, so together they are 70.0 MB to download.",
            "webd needs at least 1 of 2 packages and 5.00 MB of 150 MB.",
            "Prediction matched",
            "download bytes 2,000,000 2,000,000",
            "Service webd starts in 20.0 ms, 11.0 MB resident",
            "/usr/bin/su setuid",
        ],
    );
}
