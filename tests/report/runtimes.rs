//! What a report says of a runtime without `--details`.

use serde_json::json;

use crate::made_up::{fence_run, result};
use crate::workspace::{assert_says, report};

#[test]
fn what_decides_a_runtimes_figure_stands_beside_it() {
    let mut record = fence_run(&[result("gvisor", "open", 900.0, 9.0), result("podman", "open", 70.0, 1.0)]);
    record["host"]["core_type"] = json!("an efficiency core");
    record["fence"]["fences"] = json!([
        {"fence": "gvisor", "runtime": {"version": "runsc 2024", "platform": "systrap", "files": "in its root"}},
        {"fence": "podman", "runtime": {"version": "Podman 5", "rootless": true, "seccomp_filter": true}},
    ]);
    let expected = [
        "gvisor: runsc 2024, platform systrap, as root, with no seccomp filter; in its root",
        "podman: Podman 5, rootless, with a seccomp filter",
        "Test CPU, an efficiency core",
    ];
    assert_says(&report(&record, "--format markdown"), &expected);
}

#[test]
fn advice_is_only_for_layers_that_cost_something() {
    let layer = |name: &str, cost: f64, reach: f64| json!({"layer": name, "overhead_pct": cost, "ci95_pct": [cost - reach, cost + reach], "change": format!("drop {name}"), "price": ""});
    let layers = [
        layer("overlayfs", 30.0, 1.0),
        layer("seccomp", 15.0, 1.0),
        layer("landlock", 15.0, 20.0),
        layer("namespaces", 0.3, 0.1),
        json!({"layer": "cgroup", "reason": "it needs root", "change": "drop cgroup", "price": ""}),
    ];
    for cause in [None, Some("overlayfs")] {
        let mut record = fence_run(&[result("podman", "open", 60.0, 1.0)]);
        record["fence"]["explanations"] = json!([{"fence": "podman", "probe": "open", "overhead_pct": 60.0, "cause": cause,
            "unexplained_pct": 0.0, "unexplained_ci95_pct": [-20.0, 20.0], "layers": layers}]);
        let text = report(&record, "--format markdown");
        let names = ["overlayfs", "seccomp", "landlock", "namespaces", "cgroup"];
        assert_eq!(names.map(|name| text.contains(&format!("drop {name}"))), [true, true, false, false, false]);
    }
}
