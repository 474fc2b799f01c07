//! What fences cost a service.

use serde::{Deserialize, Serialize};

use super::fence::{CONTROL, Explanation, FenceShape, Status, Verdict};
use super::gap::{Gap, failed_gaps};
use super::units::{Bytes, Millis, Nanos, Percent};

/// The baseline that is no fence.
pub(crate) const HOST: &str = "host";

/// One service, in every fence of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Service {
    /// The parcel's name, or `null` for a command of the host's or the built-in server.
    pub parcel: Option<String>,
    /// What was run. It is empty for the built-in server.
    pub command: Vec<String>,
    /// The fence against which the others were timed, or `host`.
    pub baseline: String,
    /// `http:PATH`, `redis` or `connect`. It is `null` when the user's client was the only load.
    pub load: Option<String>,
    /// The user's own client, as it was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load_command: Option<String>,
    /// Connections were kept for further requests.
    pub keepalive: Option<bool>,
    /// How many connections carried the load for throughput and for the tail.
    pub connections: Option<usize>,
    /// The CPUs that the service had under load. For latency, it shared the first of them with the generator.
    pub service_cpus: Vec<usize>,
    /// The CPU that the generator had under load.
    pub generator_cpu: Option<usize>,
    /// An interval wholly within this distance of zero is `same`.
    pub margin_pct: Option<Percent>,
    /// How long the measuring took, without fetching and unpacking.
    pub elapsed_ms: Option<Millis>,
    /// One entry for each fence. `control` is the baseline against itself, and has the baseline's figures.
    pub results: Vec<ServiceResult>,
    /// The shape of each fence, and its proof.
    pub fences: Vec<FenceShape>,
    /// The overhead on latency of each slow fence, taken apart by `--explain`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub explanations: Vec<Explanation>,
    /// Why nothing was measured, and caveats on all that was.
    pub gaps: Vec<Gap>,
}

/// One service in one fence, beside the baseline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct ServiceResult {
    /// The fence's name as it was given.
    pub fence: String,
    /// Whether there are figures.
    pub status: Status,
    /// Why there are none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What would make the fence available.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
    /// The requests that were sent, on both sides. It is `null` when the generator sent none.
    pub requests: Option<u64>,
    /// Those of them that got a wrong answer or none.
    pub errors: Option<u64>,
    /// The time of one request, with no other in flight.
    pub latency: Option<Cost>,
    /// The processor time of the service and its fence for one request under full load, or for one run of the client.
    pub cpu: Option<Cost>,
    /// The wall time of one run of the user's client.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<Cost>,
    /// Requests a second under full load.
    pub throughput: Option<Throughput>,
    /// Latency at a fixed rate.
    pub tail: Option<Tail>,
    /// From the request to raise the fence until the first good answer.
    pub first_response_ms: Option<Millis>,
    /// The 95% interval of that.
    pub first_response_ci95_ms: Option<[Millis; 2]>,
    /// The memory of one instance that runs alone, with all that its fence keeps, after the load.
    pub memory_bytes: Option<Bytes>,
    /// The 95% interval of that.
    pub memory_ci95_bytes: Option<[Bytes; 2]>,
    /// What `--instances` found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instances: Option<Crowd>,
    /// One for each pair of instances, in the order in which they ran.
    pub samples: Vec<ServiceSample>,
    /// Why a figure of a measured result is `null`, and caveats.
    pub gaps: Vec<Gap>,
}

/// A time in the baseline and in the fence.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Cost {
    /// In the baseline.
    pub baseline_ns: Nanos,
    /// In the fence.
    pub fenced_ns: Nanos,
    /// The fence's cost over the baseline.
    pub overhead_pct: Percent,
    /// The 95% interval of the overhead.
    pub ci95_pct: [Percent; 2],
    /// What the interval says.
    pub verdict: Verdict,
}

/// Requests a second in the baseline and in the fence.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Throughput {
    /// In the baseline.
    pub baseline_rps: f64,
    /// In the fence.
    pub fenced_rps: f64,
    /// The fence's change from the baseline. A loss is negative.
    pub change_pct: Percent,
    /// The 95% interval of the change.
    pub ci95_pct: [Percent; 2],
    /// What the interval says. It is `null` when the generator was the limit, which makes a rate a lower bound.
    pub verdict: Option<Verdict>,
}

/// Latency while requests fall due at a fixed rate. Each is timed from when it was due.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Tail {
    /// The rate on both sides.
    pub rate_rps: f64,
    /// In the baseline.
    pub baseline: Percentiles,
    /// In the fence.
    pub fenced: Percentiles,
}

/// Of all the requests that one side answered at the fixed rate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Percentiles {
    /// The median.
    pub p50_ns: Nanos,
    /// Its 95% interval.
    pub p50_ci95_ns: [Nanos; 2],
    /// The time that one request in a hundred exceeds.
    pub p99_ns: Nanos,
    /// Its 95% interval.
    pub p99_ci95_ns: [Nanos; 2],
}

/// Many instances at once, started one after another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Crowd {
    /// How many.
    pub count: usize,
    /// The time until all had answered.
    pub all_answered_ms: Millis,
    /// Its 95% interval.
    pub all_answered_ci95_ms: [Millis; 2],
    /// The memory of all of them, idle.
    pub total_bytes: Bytes,
    /// The memory that one more adds.
    pub next_bytes: Bytes,
    /// Its 95% interval.
    pub next_ci95_bytes: [Bytes; 2],
}

/// One instance in the baseline and one in the fence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct ServiceSample {
    /// The instance in the baseline.
    pub baseline: InstanceFigures,
    /// The instance in the fence.
    pub fenced: InstanceFigures,
    /// The median of ln(fenced / baseline) over the rounds of latency.
    pub latency_log_ratio: Option<f64>,
    /// The same over the runs of the user's client.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_log_ratio: Option<f64>,
    /// The memory of the fenced instance.
    pub memory_bytes: Option<Bytes>,
}

/// What one instance did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct InstanceFigures {
    /// Its time to the first good answer.
    pub first_response_ms: Option<Millis>,
    /// Its median latency.
    pub latency_ns: Option<Nanos>,
    /// Its processor time for one request, or for one run of the client.
    pub cpu_ns: Option<Nanos>,
    /// Its requests a second.
    pub rps: Option<f64>,
    /// The generator's own processor time for one request.
    pub generator_cpu_ns: Option<Nanos>,
    /// The median run of the user's client against it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_ns: Option<Nanos>,
}

impl Service {
    /// Its baseline is no fence at all.
    pub(crate) fn is_on_the_host(&self) -> bool {
        self.baseline == HOST
    }

    /// What a sentence calls it.
    pub(crate) fn name(&self) -> &str {
        let program = self.command.first().map(|path| path.rsplit('/').next().unwrap_or(path));
        self.parcel.as_deref().or(program).unwrap_or("the built-in server")
    }

    pub(crate) fn is_requested(&self, result: &ServiceResult) -> bool {
        self.fences.iter().find(|shape| shape.fence == result.fence).is_none_or(|shape| shape.requested)
    }

    pub(crate) fn failures(&self) -> Vec<String> {
        let mut messages: Vec<_> = failed_gaps(self.name(), &self.gaps).collect();
        let control = self.results.iter().find(|result| result.is_control());
        for result in &self.results {
            messages.extend(failed_gaps(&result.fence, &result.gaps));
            let is_missed = result.status == Status::Unavailable && self.is_requested(result);
            // What is wrong with the baseline is said once.
            let is_the_baselines = control.is_some_and(|control| control.reason == result.reason);
            if (result.status == Status::Failed || is_missed) && (result.is_control() || !is_the_baselines) {
                let subject = if result.is_control() { self.name() } else { &result.fence };
                let words: Vec<_> = result.reason.iter().chain(&result.remedy).map(String::as_str).collect();
                messages.push(format!("{subject}: {}", words.join("; ")));
            }
        }
        messages
    }
}

impl ServiceResult {
    pub(crate) fn is_control(&self) -> bool {
        self.fence == CONTROL
    }
}
