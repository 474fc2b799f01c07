//! The paired and published protocols, on the host alone.

use serde_json::Value;

use crate::scene::Scene;

fn numbers(list: &Value) -> Vec<f64> {
    let mut numbers: Vec<_> = list.as_array().unwrap().iter().map(|number| number.as_f64().unwrap()).collect();
    numbers.sort_by(f64::total_cmp);
    numbers
}

#[test]
fn every_probe_gives_figures_that_agree_with_its_samples() {
    let run = Scene::new().fence_within(4, &["--fence", "control", "--probe", "all"]);
    assert_eq!(run.code, Some(0), "{}", run.stderr);
    for probe in "call compute raw-syscall syscall io open page-fault pipe unix-socket tcp spawn".split(' ') {
        run.assert_measured("control", probe);
        let result = run.result("control", probe);
        let figure = |name: &str| result[name].as_f64().unwrap();
        let (overhead, interval) = (figure("overhead_pct"), numbers(&result["ci95_pct"]));
        assert!(interval[0] <= overhead && overhead <= interval[1]);
        assert!((100.0 * (figure("fenced_ns") / figure("host_ns") - 1.0) - overhead).abs() < 1e-6);
        let ratios = numbers(&result["pairs"].as_array().unwrap().iter().map(|p| p["log_ratio"].clone()).collect());
        assert!((ratios[0]..=ratios[ratios.len() - 1]).contains(&(overhead / 100.0).ln_1p()), "{probe}");
    }
    assert_eq!(run.shape("control")["differences"], Value::Array(Vec::new()));
    assert!(run.cold_start("control")["median_ms"].as_f64().unwrap() > 0.0);
}

#[test]
fn too_little_time_gives_a_reason_and_no_number() {
    let run = Scene::new().fence(&["--fence", "control", "--probe", "io", "--time", "1ms"]);
    run.assert_refused("control", "io", "failed", "longer --time");
    assert_eq!(run.code, Some(1));
}

#[test]
fn a_published_protocol_is_never_shortened() {
    let scene = Scene::new();
    for (protocol, probe, batches) in [("capbench", "io", 5), ("lmbench", "syscall", 101)] {
        let run = scene.fence(&["--fence", "control", "--protocol", protocol, "--probe", probe, "--time", "1ms"]);
        run.assert_measured("control", probe);
        let result = run.result("control", probe);
        for side in ["host", "fenced"] {
            let times = numbers(&result["series"][format!("{side}_ms")]);
            assert_eq!(times.len(), batches);
            assert_eq!(result["series"][format!("{side}_median_ms")], times[batches / 2]);
        }
        assert!(result["ci95_pct"].is_null());
        assert!(protocol != "capbench" || result["series"]["operations"] == 200_000);
    }
}
