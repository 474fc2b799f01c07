//! Taking a slow fence apart: each layer seen in force is raised and measured alone.

pub mod apportion;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "freebsd", path = "freebsd.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod os;

use crate::fence::backend::cpu_set;
use crate::fence::backend::fence::{Backend, Context};
use crate::fence::measure::inspect::Inspection;
use crate::fence::measure::selection::Stack;
use crate::fence::measure::trial::Trial;
use crate::fence::options::Options;
use crate::record::{Explanation, LayerCost, Verdict};
use crate::sampling::schedule::Schedule;
use crate::sampling::stats;
use apportion::{Joins, apportion};

/// One thing that can be in force inside a fence.
pub struct Mechanism {
    pub name: &'static str,
    /// Whether it is in force. It may set options that make `alone` more like what it saw.
    pub seen: fn(&Stack, &Inspection, &mut Options) -> bool,
    /// The fence that holds this layer and nothing else, or why there is none.
    pub alone: Result<&'static Backend, &'static str>,
    /// What `alone` raises, where that may cost other than the fence's own layer does.
    pub stand_in: fn(&Stack, &Options) -> Option<String>,
    pub joins: Joins,
    pub change: &'static str,
    pub price: &'static str,
}

impl Mechanism {
    /// For the two fields in which most layers agree.
    pub const USUAL: Self = Self {
        name: "",
        seen: |_, _, _| false,
        alone: Err(""),
        stand_in: |_, _| None,
        joins: Joins::Adds,
        change: "",
        price: "",
    };
}

const OTHER_KERNEL: Mechanism = Mechanism {
    name: "kernel",
    seen: |_, inspection, _| inspection.differs("kernel") || inspection.differs("os"),
    alone: Err("another kernel cannot be raised apart from the rest of the fence"),
    change: "run on the host's kernel, or make fewer system calls",
    price: "a fault in the shared kernel then reaches the host",
    ..Mechanism::USUAL
};

pub fn explain(context: &Context, trials: &[Trial], schedule: Schedule) -> Vec<Explanation> {
    let is_slower = |lane: &&crate::fence::measure::samples::ProbeSamples| {
        let verdict = |estimate: stats::Estimate| stats::verdict(estimate.interval_pct(), context.options.margin_pct);
        lane.estimate().map(verdict) == Some(Verdict::Slower)
    };
    let slow: Vec<_> = trials
        .iter()
        .filter(|trial| !trial.stack.is_control())
        .map(|trial| (trial, trial.lanes.iter().filter(is_slower).collect::<Vec<_>>()))
        .filter(|(_, lanes)| !lanes.is_empty())
        .collect();
    let mut explanations = Vec::new();
    for (index, (trial, lanes)) in slow.iter().enumerate() {
        let Some(inspection) = &trial.inspection else { continue };
        let mut options = context.options.clone();
        // What another kernel says of its own layers is no guide to what ours would cost.
        let mut seen = |layer: &&Mechanism| (layer.seen)(&trial.stack, inspection, &mut options);
        let other_kernel = seen(&&OTHER_KERNEL);
        let ours = os::MECHANISMS.iter().chain([&cpu_set::LAYER]);
        let layers = if other_kernel { vec![&OTHER_KERNEL] } else { ours.filter(seen).collect() };
        let probes: Vec<_> = lanes.iter().map(|lane| lane.probe).collect();
        let kinds = layers.iter().filter_map(|layer| layer.alone.ok());
        let mut alone: Vec<_> = kinds.map(|kind| Trial::new(&Stack::of(kind), &probes)).collect();
        let apart = Context { options: &options, taking_apart: Some(inspection), ..*context };
        schedule.share(slow.len() - index).run(&apart, &mut alone);
        for (at, lane) in lanes.iter().enumerate() {
            let Some(whole) = lane.estimate() else { continue };
            let mut measured = alone.iter();
            let mut cost = |layer: &&Mechanism| {
                let result = layer.alone.map(|_| measured.next().expect("one trial a kind").result(context, at));
                let cost = LayerCost {
                    layer: layer.name.to_owned(),
                    overhead_pct: result.as_ref().ok().and_then(|result| result.overhead_pct),
                    ci95_pct: result.as_ref().ok().and_then(|result| result.ci95_pct),
                    reason: result.map_or_else(|reason| Some(reason.to_owned()), |result| result.reason),
                    stand_in: (layer.stand_in)(&trial.stack, &options),
                    change: layer.change.to_owned(),
                    price: layer.price.to_owned(),
                };
                (layer.joins, cost)
            };
            let costs = layers.iter().map(&mut cost).collect();
            let mut explanation = apportion(&trial.stack.name, lane.probe, whole, costs);
            // On the same CPU and with no quota, nothing else stands between the two sides.
            if other_kernel && inspection.shape.shares_host_cpu == Some(true) && inspection.throttle.is_none() {
                explanation.cause = Some(OTHER_KERNEL.name.to_owned());
            }
            explanations.push(explanation);
        }
    }
    explanations
}
