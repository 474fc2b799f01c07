//! Taking a slow fence apart: each layer seen in force is raised and measured alone.

use super::kind::{Context, Kind};
use super::schedule::Schedule;
use super::selection::Stack;
use super::shape::Inspection;
use super::trial::Trial;
use super::{Options, os, stats};
use crate::record::{Explanation, LayerCost, Percent, Verdict};

/// One thing that can be in force inside a fence.
pub(super) struct Layer {
    pub name: &'static str,
    /// Whether it is in force. It may set options that make `alone` more like what it saw.
    pub seen: fn(&Stack, &Inspection, &mut Options) -> bool,
    /// The fence that holds this layer and nothing else, or why there is none.
    pub alone: Result<&'static Kind, &'static str>,
    pub change: &'static str,
    pub price: &'static str,
}

const OTHER_KERNEL: Layer = Layer {
    name: "kernel",
    seen: |_, inspection, _| inspection.differs("kernel") || inspection.differs("os"),
    alone: Err("another kernel cannot be raised apart from the rest of the fence"),
    change: "run on the host's kernel, or make fewer system calls",
    price: "a fault in the shared kernel then reaches the host",
};

pub(super) fn explain(context: &Context, trials: &[Trial], schedule: Schedule) -> Vec<Explanation> {
    let is_slower = |lane: &&super::lane::Lane| {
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
        let mut seen = |layer: &&Layer| (layer.seen)(&trial.stack, inspection, &mut options);
        let other_kernel = seen(&&OTHER_KERNEL);
        let layers = if other_kernel { vec![&OTHER_KERNEL] } else { os::LAYERS.iter().filter(seen).collect() };
        let probes: Vec<_> = lanes.iter().map(|lane| lane.probe).collect();
        let kinds = layers.iter().filter_map(|layer| layer.alone.ok());
        let mut alone: Vec<_> = kinds.map(|kind| Trial::new(&Stack::of(kind), &probes)).collect();
        schedule.share(slow.len() - index).run(&Context { options: &options, ..*context }, &mut alone);
        for (at, lane) in lanes.iter().enumerate() {
            let Some(whole) = lane.estimate() else { continue };
            let mut measured = alone.iter();
            let mut cost = |layer: &&Layer| {
                let result = layer.alone.map(|_| measured.next().expect("one trial a kind").result(context, at));
                LayerCost {
                    layer: layer.name.to_owned(),
                    overhead_pct: result.as_ref().ok().and_then(|result| result.overhead_pct),
                    ci95_pct: result.as_ref().ok().and_then(|result| result.ci95_pct),
                    reason: result.map_or_else(|reason| Some(reason.to_owned()), |result| result.reason),
                    change: layer.change.to_owned(),
                    price: layer.price.to_owned(),
                }
            };
            let costs = layers.iter().map(&mut cost).collect();
            let mut explanation = apportion(&trial.stack.name, lane.probe, stats::percent(whole.centre), costs);
            // On the same CPU and with no quota, nothing else stands between the two sides.
            if other_kernel && inspection.shape.shares_host_cpu == Some(true) && inspection.throttle.is_none() {
                explanation.cause = Some(OTHER_KERNEL.name.to_owned());
            }
            explanations.push(explanation);
        }
    }
    explanations
}

/// The cause is the costliest layer, if it is surely slower alone and carries at least half of the whole.
fn apportion(fence: &str, probe: &str, whole: Percent, mut layers: Vec<LayerCost>) -> Explanation {
    let cost = |layer: &LayerCost| layer.overhead_pct.map_or(f64::NEG_INFINITY, |percent| percent.0);
    layers.sort_by(|a, b| cost(b).total_cmp(&cost(a)));
    let carries =
        |layer: &&LayerCost| cost(layer) >= whole.0 / 2.0 && layer.ci95_pct.is_some_and(|[low, _]| low.0 > 0.0);
    let explained: f64 = layers.iter().filter_map(|layer| layer.overhead_pct).map(|percent| percent.0).sum();
    Explanation {
        fence: fence.to_owned(),
        probe: probe.to_owned(),
        overhead_pct: whole,
        cause: layers.first().filter(carries).map(|layer| layer.layer.clone()),
        unexplained_pct: Percent(whole.0 - explained),
        layers,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layer(name: &str, overhead: Option<f64>, half_width: f64) -> LayerCost {
        LayerCost {
            layer: name.to_owned(),
            overhead_pct: overhead.map(Percent),
            ci95_pct: overhead.map(|centre| [Percent(centre - half_width), Percent(centre + half_width)]),
            reason: None,
            change: String::new(),
            price: String::new(),
        }
    }

    #[test]
    fn the_layer_that_carries_most_is_the_cause() {
        let layers =
            vec![layer("kernel", None, 0.0), layer("namespaces", Some(-1.0), 2.0), layer("seccomp", Some(18.0), 1.0)];
        let explanation = apportion("podman", "syscall", Percent(20.0), layers);
        assert_eq!(explanation.cause.as_deref(), Some("seccomp"));
        assert_eq!(explanation.unexplained_pct, Percent(3.0));
    }

    #[test]
    fn a_small_or_unsure_layer_is_no_cause() {
        for only in [layer("seccomp", Some(4.0), 1.0), layer("seccomp", Some(18.0), 19.0)] {
            assert_eq!(apportion("podman", "syscall", Percent(20.0), vec![only]).cause, None);
        }
    }
}
