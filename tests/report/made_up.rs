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

/// A service behind two fences, the second of which adds `overhead` percent, and one that the machine lacks.
pub fn service(parcel: &str, overhead: f64) -> Value {
    let row = |fence: &str, overhead: f64, verdict: &str| {
        let factor = 1.0 + overhead / 100.0;
        let cost = json!({"baseline_ns": 40e3, "fenced_ns": 40e3 * factor, "overhead_pct": overhead,
            "ci95_pct": [overhead - 0.5, overhead + 0.5], "verdict": verdict});
        let tail = |factor: f64| {
            json!({"p50_ns": 60e3 * factor, "p50_ci95_ns": [58e3 * factor, 62e3 * factor],
            "p99_ns": 2e6 * factor, "p99_ci95_ns": [1.8e6 * factor, 2.2e6 * factor]})
        };
        let change = 100.0 / factor - 100.0;
        json!({"fence": fence, "status": "measured", "requests": 90_000, "errors": 0, "latency": cost, "cpu": cost,
            "throughput": {"baseline_rps": 50e3, "fenced_rps": 50e3 / factor, "change_pct": change,
                "ci95_pct": [change - 0.5, change + 0.5], "verdict": verdict},
            "tail": {"rate_rps": 12e3, "baseline": tail(1.0), "fenced": tail(factor)},
            "first_response_ms": 100.0 * factor, "first_response_ci95_ms": [90.0 * factor, 110.0 * factor],
            "memory_bytes": 20_000_000, "memory_ci95_bytes": [19_000_000, 21_000_000],
            "instances": {"count": 100, "all_answered_ms": 9e3, "all_answered_ci95_ms": [8e3, 1e4], "total_bytes": 320_000_000,
                "next_bytes": 3_000_000, "next_ci95_bytes": [2_900_000, 3_100_000]}})
    };
    let runtime =
        json!({"version": "Podman 5.4", "rootless": true, "seccomp_filter": true, "files": "files are the parcel's"});
    json!({"parcel": parcel, "command": ["nginx"], "baseline": "namespaces", "load": "http:/", "keepalive": true,
        "connections": 16, "service_cpus": [0], "generator_cpu": 1,
        "results": [row("control", 0.0, "same"), row("runc", 0.2, "same"), row("podman+pasta", overhead, "slower"),
            {"fence": "gvisor", "status": "unavailable", "reason": "there is no runsc on PATH", "remedy": "install runsc"}],
        "fences": [{"fence": "podman+pasta", "requested": true, "shares_host_cpu": true, "runtime": runtime, "proof": ["it left"]},
            {"fence": "gvisor", "requested": false}]})
}

pub fn serving(services: &[Value]) -> Value {
    json!({"schema": 1, "host": host(), "services": services})
}

/// [`every_field`], and a service.
pub fn every_field_and_a_service() -> Value {
    let mut record = every_field();
    record["services"] = json!([service("web:1", 50.0)]);
    record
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

/// [`every_field_and_a_service`], with `text` in front of every string.
pub fn poisoned(text: &str) -> Value {
    let mut record = every_field_and_a_service();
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
    record["services"][0]["results"][2]["memory_bytes"] = json!(1);
    record
}
