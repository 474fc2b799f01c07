//! Records whose figures are made up, so that a test knows what a view must say.

use serde_json::{Value, json};

use crate::support;

/// A weigh-in that has every field of schema 1.
pub fn every_field() -> Value {
    serde_json::from_slice(&std::fs::read(support::project_file("fixtures/records/made-up.json")).unwrap()).unwrap()
}

pub fn host() -> Value {
    json!({"os": "linux", "kernel": "6.12", "cpu": "Test CPU", "hypervisor": "KVM",
        "mitigations": {"meltdown": "Mitigation: PTI", "mds": "Not affected"}})
}

pub fn result(fence: &str, probe: &str, overhead: f64, half_width: f64) -> Value {
    let (low, high) = (overhead - half_width, overhead + half_width);
    let verdict = match () {
        _ if low >= -1.0 && high <= 1.0 => "same",
        _ if low > 0.0 => "slower",
        _ if high < 0.0 => "faster",
        _ => "inconclusive",
    };
    json!({"fence": fence, "probe": probe, "status": "measured", "host_ns": 200.0, "fenced_ns": 200.0 + 2.0 * overhead,
        "overhead_pct": overhead, "ci95_pct": [low, high], "verdict": verdict})
}

/// With a control on `syscall` in front of `results`.
pub fn fence_run(results: &[Value]) -> Value {
    let results = [&[result("control", "syscall", 0.1, 0.3)], results].concat();
    json!({"schema": 1, "host": host(), "fence": {"margin_pct": 1.0, "results": results, "cold_start": [
        {"fence": "control", "median_ms": 1.0}, {"fence": "seccomp", "median_ms": 4.0, "ci95_ms": [3.5, 4.5]}]}})
}

pub fn image(name: &str, download: u64, packages: &[(&str, &str)]) -> Value {
    let items: Vec<_> = packages
        .iter()
        .map(|(name, version)| json!({"name": name, "version": version, "installed_bytes": 1000}))
        .collect();
    json!({"name": name, "kind": "image", "platform": "linux/amd64", "download_bytes": download, "installed_bytes": download * 3,
        "packages": {"count": items.len(), "items": items}, "executables": {"count": 10, "symlinks": 0}})
}

pub fn weighing(parcels: &[Value]) -> Value {
    json!({"schema": 1, "host": host(), "parcels": parcels})
}

/// Calls `change` on each string and number, but for the words that the schema fixes.
pub fn change_leaves(value: &mut Value, change: &mut impl FnMut(&mut Value)) {
    const FIXED: [&str; 6] = ["schema", "kind", "code", "status", "verdict", "protocol"];
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| change_leaves(item, change)),
        Value::Object(fields) => {
            let free = fields.iter_mut().filter(|(name, _)| !FIXED.contains(&name.as_str()));
            free.for_each(|(_, field)| change_leaves(field, change));
        }
        Value::String(_) | Value::Number(_) => change(value),
        Value::Null | Value::Bool(_) => {}
    }
}

/// [`every_field`], with `text` in front of every string.
pub fn poisoned(text: &str) -> Value {
    let mut record = every_field();
    change_leaves(&mut record, &mut |leaf| {
        if let Value::String(own) = leaf {
            own.insert_str(0, text);
        }
    });
    record["host"]["mitigations"][text] = json!(text);
    record["fence"]["fences"][1]["settings"][text] = json!(text);
    record
}

/// [`poisoned`], after its parcels and packages have changed.
pub fn later(text: &str) -> Value {
    let mut record = poisoned(text);
    record["parcels"][0]["installed_bytes"] = json!(1);
    record["parcels"][0]["packages"]["items"][0]["version"] = json!(text);
    record["parcels"][0]["packages"]["items"][1]["name"] = json!(text);
    record["parcels"][1]["name"] = json!(text);
    record
}
