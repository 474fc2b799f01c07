//! Running `isoprof serve` in a scene, and reading its record.

#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

use std::process::Output;

use serde_json::Value;

use crate::scene::Scene;
use crate::support;

pub struct Served {
    pub code: Option<i32>,
    pub record: Value,
    pub stderr: String,
}

/// Takes the fewest samples that give figures, however long they take, and checks that nothing is left.
pub fn serve(scene: &Scene, args: &[&str]) -> Served {
    let has_a_length = args.iter().any(|word| word.starts_with("--time") || word.starts_with("--pairs"));
    let mut command = scene.command(&["serve", "--format=json"]);
    let output = command.args((!has_a_length).then_some("--pairs=2")).args(args).output().unwrap();
    scene.assert_nothing_left();
    Served::of(&output)
}

impl Served {
    pub fn of(output: &Output) -> Self {
        Self { code: output.status.code(), record: support::json(output), stderr: support::stderr(output) }
    }

    pub fn service(&self) -> &Value {
        &self.record["services"][0]
    }

    fn entry(&self, list: &str, fence: &str) -> &Value {
        let found = self.service()[list].as_array().unwrap().iter().find(|entry| entry["fence"] == fence);
        found.unwrap_or_else(|| panic!("no {fence} in {list}: {}", self.stderr))
    }

    pub fn result(&self, fence: &str) -> &Value {
        self.entry("results", fence)
    }

    pub fn shape(&self, fence: &str) -> &Value {
        self.entry("fences", fence)
    }

    /// Whether this machine could raise the fence. A test skips if not, unless each of its parts is required.
    pub fn raised(&self, fence: &str) -> bool {
        let result = self.result(fence);
        let is_raised = result["status"] != "unavailable";
        if !is_raised {
            eprintln!("{fence}: {}", result["reason"]);
        }
        support::need(fence, is_raised)
    }

    #[track_caller]
    pub fn assert_measured(&self, fence: &str) {
        let result = self.result(fence);
        assert_eq!(result["status"], "measured", "{fence}: {}", result["reason"]);
        assert_eq!(result["errors"], 0, "{fence}");
        let figures = [
            ("/latency/overhead_pct", "/latency/ci95_pct"),
            ("/cpu/overhead_pct", "/cpu/ci95_pct"),
            ("/throughput/change_pct", "/throughput/ci95_pct"),
            ("/first_response_ms", "/first_response_ci95_ms"),
            ("/memory_bytes", "/memory_ci95_bytes"),
        ];
        for (figure, interval) in figures {
            let [low, high] = [0, 1].map(|end| number(result, &format!("{interval}/{end}")));
            assert!((low..=high).contains(&number(result, figure)), "{fence}{figure}: {result}");
        }
        assert!(number(result, "/memory_bytes") > 100e3, "{result}");
    }

    #[track_caller]
    pub fn assert_failed(&self, fence: &str, phrases: &[&str]) {
        let result = self.result(fence);
        assert_eq!((self.code, &result["status"]), (Some(1), &"failed".into()), "{result}");
        for phrase in phrases {
            assert!(result["reason"].as_str().unwrap().contains(phrase), "{phrase}: {}", result["reason"]);
            assert!(self.stderr.contains(phrase), "{phrase}: {}", self.stderr);
        }
        for figure in ["latency", "cpu", "throughput", "tail", "first_response_ms", "memory_bytes"] {
            assert_eq!(result[figure], Value::Null, "{figure}");
        }
    }
}

#[track_caller]
pub fn number(value: &Value, pointer: &str) -> f64 {
    value.pointer(pointer).and_then(Value::as_f64).unwrap_or_else(|| panic!("no {pointer} in {value}"))
}
