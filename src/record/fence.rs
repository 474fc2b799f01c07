//! What fences cost.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::gap::{Gap, failed_gaps};
use super::units::{Bytes, Millis, Nanos, Percent};

/// The fence that is none: the host against itself.
pub(crate) const CONTROL: &str = "control";

/// The probe that times the user's own command.
pub(crate) const COMMAND_PROBE: &str = "command";

/// What [`FenceShape::parts`] calls any wrapper of the user's.
pub(crate) const WRAPPER: &str = "wrapper";

/// One run of `isoprof fence`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct FenceRun {
    /// How the times were taken.
    pub protocol: Protocol,
    /// How long the whole run took.
    pub elapsed_ms: Millis,
    /// An interval wholly within this distance of zero is `same`.
    pub margin_pct: Percent,
    /// The CPU to which workers were pinned.
    pub pinned_cpu: Option<usize>,
    /// The user's own command, timed as the `command` probe.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// The shell command that ran, untimed, before each run of that command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prepare: Option<String>,
    /// The file that was that command's standard input, as it was named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    /// The fence that stood in the host's place. Every figure named for the host is then this fence's, and `control`
    /// is this fence against itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<String>,
    /// How many samples were asked for, in place of a length of time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pairs: Option<usize>,
    /// One entry for each fence and probe. `control` is the run's noise floor.
    pub results: Vec<Comparison>,
    /// Cold starts. `control`'s is the start of a plain process, or of the baseline.
    pub cold_start: Vec<ColdStart>,
    /// The shape of each fence, and its proof.
    pub fences: Vec<FenceShape>,
    /// Slow fences taken apart by `--explain`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub explanations: Vec<Explanation>,
    /// Caveats on the whole run.
    pub gaps: Vec<Gap>,
}

/// A way of timing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Protocol {
    /// Fresh pairs of workers take turns at short blocks. The only protocol with an interval.
    #[default]
    Paired,
    /// 200,000 × 4 KiB written and read back; the median of five series.
    Capbench,
    /// One pinned core, 1 s of warm-up and the median of 101 batches.
    Lmbench,
}

/// Whether a comparison has figures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// It has.
    Measured,
    /// The fence forbids the probe, which is a result.
    Denied,
    /// This machine cannot raise the fence or run the probe.
    Unavailable,
    /// Something went wrong.
    #[default]
    Failed,
}

/// What an interval says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// It lies above zero, and not wholly within the margin.
    Slower,
    /// It lies below zero, and not wholly within the margin.
    Faster,
    /// It lies wholly within the margin.
    Same,
    /// It covers zero and passes the margin, or there is no interval.
    Inconclusive,
}

/// One probe, on the host and in one fence.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Comparison {
    /// The fence's name as it was given.
    pub fence: String,
    /// The probe's name.
    pub probe: String,
    /// Whether there are figures.
    pub status: Status,
    /// Why there are none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What would make the fence available.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
    /// One operation on the host, or in the run's baseline.
    pub host_ns: Option<Nanos>,
    /// One operation in the fence.
    pub fenced_ns: Option<Nanos>,
    /// The fence's cost over the host, or over the run's baseline.
    pub overhead_pct: Option<Percent>,
    /// The 95% interval of the overhead, across pairs. The published protocols have none.
    pub ci95_pct: Option<[Percent; 2]>,
    /// What the interval says.
    pub verdict: Option<Verdict>,
    /// The overhead by summed time, which shows stalls that a median hides.
    pub total_overhead_pct: Option<Percent>,
    /// The samples of the paired protocol.
    pub pairs: Vec<Pair>,
    /// The samples of a published protocol.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub series: Option<Series>,
    /// CPU time and memory of the `command` probe.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<CommandUsage>,
    /// The `command` probe's first run in a freshly raised fence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_run: Option<FirstRun>,
    /// Why a figure of a measured result is `null`, and caveats.
    pub gaps: Vec<Gap>,
}

impl Comparison {
    pub(crate) fn is_control(&self) -> bool {
        self.fence == CONTROL
    }

    pub(crate) fn is_command(&self) -> bool {
        self.probe == COMMAND_PROBE
    }
}

/// One host worker and one fenced worker, reduced to one sample.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Pair {
    /// The host's median time for one operation.
    pub host_ns: Nanos,
    /// The fence's median time for one operation.
    pub fenced_ns: Nanos,
    /// The median of ln(fenced / host) over the rounds.
    pub log_ratio: f64,
    /// ln(fenced / host) of the mean times.
    pub total_log_ratio: f64,
    /// Blocks timed on each side.
    pub rounds: u32,
}

/// The timed batches of a published protocol.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Series {
    /// Operations in each batch.
    pub operations: u64,
    /// The host's median batch.
    pub host_median_ms: Millis,
    /// The fence's median batch.
    pub fenced_median_ms: Millis,
    /// Every batch on the host.
    pub host_ms: Vec<Millis>,
    /// Every batch in the fence.
    pub fenced_ms: Vec<Millis>,
}

/// Medians over the runs of the user's command.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CommandUsage {
    /// User and system time on the host.
    pub host_cpu_ns: Nanos,
    /// User and system time in the fence.
    pub fenced_cpu_ns: Nanos,
    /// The largest resident set of any of its processes on the host.
    pub host_peak_bytes: Option<Bytes>,
    /// The same in the fence.
    pub fenced_peak_bytes: Option<Bytes>,
}

/// Each pair's first run of the user's command. It holds what a fresh fence pays once, such as an overlay's copy of a file.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FirstRun {
    /// Its wall time on the host.
    pub host_ns: Nanos,
    /// Its wall time in the fence.
    pub fenced_ns: Nanos,
    /// The fence's cost over the host.
    pub overhead_pct: Percent,
    /// The 95% interval of that, across pairs.
    pub ci95_pct: [Percent; 2],
}

/// From the request to raise a fence until the worker inside is ready, with warm caches.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct ColdStart {
    /// The fence's name.
    pub fence: String,
    /// The median start.
    pub median_ms: Millis,
    /// The 95% interval of the median, or `null` with fewer than six starts.
    pub ci95_ms: Option<[Millis; 2]>,
    /// Every start.
    pub samples_ms: Vec<Millis>,
    /// Steps timed apart. `teardown` and `service jail start` are not part of the median.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub phases: Vec<Phase>,
}

impl ColdStart {
    pub(crate) fn is_control(&self) -> bool {
        self.fence == CONTROL
    }
}

/// One step in raising or lowering a fence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Phase {
    /// Such as `rollback`, `jail creation`, `worker ready` or `teardown`.
    pub name: String,
    /// Its median time.
    pub median_ms: Millis,
}

impl Phase {
    pub(crate) const WORKER_READY: &str = "worker ready";
    pub(crate) const TEARDOWN: &str = "teardown";
    pub(crate) const SERVICE_JAIL_START: &str = "service jail start";

    pub(crate) fn is_in_median(&self) -> bool {
        self.name != Self::TEARDOWN && self.name != Self::SERVICE_JAIL_START
    }

    /// Every fence has this phase.
    pub(crate) fn is_universal(&self) -> bool {
        self.name == Self::WORKER_READY || self.name == Self::TEARDOWN
    }
}

/// What a fence consisted of in this run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct FenceShape {
    /// The fence's name as it was given.
    pub fence: String,
    /// What it is made of, outermost first, however its name was typed: isoprof's own name for each fence, `wrapper`
    /// for a wrapper, or `control` alone.
    pub parts: Vec<String>,
    /// One of those parts is a container runtime, such as runc or Docker.
    pub container_runtime: bool,
    /// The user named it, so its absence is an error.
    pub requested: bool,
    /// What the worker saw from inside that shows the fence was up.
    pub proof: Vec<String>,
    /// Versions, rules and options.
    pub settings: BTreeMap<String, String>,
    /// What decides the figures of a runtime. Only a runtime that was raised has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runtime: Option<RuntimeSetup>,
    /// What differs inside, kernel and mitigations included.
    pub differences: Vec<Difference>,
    /// Both workers ran on one CPU, or on the same set of them. `null` when the fence was never raised.
    pub shares_host_cpu: Option<bool>,
    /// Memory that the idle fence holds beyond a plain worker's.
    pub idle_memory_bytes: Option<Bytes>,
    /// Daemons behind the fence.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub daemons: Vec<Daemon>,
    /// Space taken by the jail's ZFS dataset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clone_bytes: Option<Bytes>,
    /// Settings of the user's jail or profile that were not applied.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// Flags, such as a wrapper that isolates nothing, and reasons for `null`.
    pub gaps: Vec<Gap>,
}

/// How a runtime was run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct RuntimeSetup {
    /// Its name and version, and those of the runtime below it.
    pub version: String,
    /// How gVisor catches system calls, such as `systrap`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platform: Option<String>,
    /// The runtime itself ran without root.
    pub rootless: bool,
    /// The worker found a seccomp filter on itself that the host's worker lacks.
    pub seccomp_filter: bool,
    /// Where the timed work had its files.
    pub files: String,
    /// Each way in which isoprof ran it other than by its defaults.
    pub departures: Vec<String>,
}

/// One property that differs between the host and the inside of a fence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Difference {
    /// The property.
    pub what: String,
    /// Its value on the host, or `null` where the host has none.
    pub host: Option<String>,
    /// Its value inside, or `null` where there is none.
    pub inside: Option<String>,
}

/// A long-running program that a fence depends on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Daemon {
    /// Such as `dockerd`.
    pub name: String,
    /// Its resident memory while idle.
    pub resident_bytes: Bytes,
}

/// Where one fence's cost on one probe comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Explanation {
    /// The slow fence.
    pub fence: String,
    /// The probe on which it is slow.
    pub probe: String,
    /// Its whole overhead.
    pub overhead_pct: Percent,
    /// The layer that carries most of it, or `null` when none does.
    pub cause: Option<String>,
    /// The overhead less that of the measured layers together. It holds any layer that was not measured.
    pub unexplained_pct: Percent,
    /// The approximate 95% interval of that.
    pub unexplained_ci95_pct: [Percent; 2],
    /// Each layer seen in force, costliest first.
    pub layers: Vec<LayerCost>,
}

/// One layer of a fence, raised and measured alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct LayerCost {
    /// Such as `seccomp`, `overlayfs` or `quota`.
    pub layer: String,
    /// Its overhead alone.
    pub overhead_pct: Option<Percent>,
    /// The 95% interval of that.
    pub ci95_pct: Option<[Percent; 2]>,
    /// Why it could not be measured alone.
    pub reason: Option<String>,
    /// What was raised in its place, where that may cost other than the fence's own layer does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stand_in: Option<String>,
    /// What the user can change.
    pub change: String,
    /// What that change gives up.
    pub price: String,
}

impl FenceShape {
    pub(crate) fn is_control(&self) -> bool {
        self.fence == CONTROL
    }

    pub(crate) fn holds_jail(&self) -> bool {
        self.parts.iter().any(|part| part == "jail")
    }

    /// It gives a program a root directory of its own, so a parcel could run in it.
    pub(crate) fn holds_a_root(&self) -> bool {
        let changes_root = |part: &String| ["jail", "namespaces", "bubblewrap"].contains(&part.as_str());
        // Capsicum forbids what most programs do.
        let is_too_strict = self.parts.iter().any(|part| part == "capsicum");
        (self.container_runtime || self.parts.iter().any(changes_root)) && !is_too_strict
    }

    pub(crate) fn set(&mut self, setting: &str, value: impl Into<String>) {
        self.settings.insert(setting.to_owned(), value.into());
    }
}

impl FenceRun {
    pub(super) fn failures(&self) -> Vec<String> {
        let mut messages: Vec<_> = failed_gaps("fence", &self.gaps).collect();
        for shape in &self.fences {
            messages.extend(failed_gaps(&shape.fence, &shape.gaps));
            for result in self.results.iter().filter(|result| result.fence == shape.fence) {
                if result.status == Status::Failed || (result.status == Status::Unavailable && shape.requested) {
                    let reason = result.reason.as_deref().unwrap_or_default();
                    messages.push(match &result.remedy {
                        Some(remedy) => format!("{}: {reason}; {remedy}", shape.fence),
                        None => format!("{}: {reason}", shape.fence),
                    });
                }
            }
        }
        messages
    }
}
