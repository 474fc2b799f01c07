//! Outside: takes a slow fence apart. Each mechanism that is in force inside it is raised and measured alone.

pub(super) mod apportion;
mod mechanism;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "freebsd", path = "freebsd.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod os;

use apportion::apportion;
use mechanism::{Alone, CPU_SET, Mechanism, OTHER_KERNEL};

use super::backend::context::Context;
use super::measure::inspect::Inspection;
use super::measure::stack::Stack;
use super::measure::trial::Trial;
use super::measure::turns;
use super::options::Options;
use crate::record::{Explanation, LayerCost, Verdict};
use crate::sampling::schedule::Schedule;
use crate::sampling::stats::{self, Estimate};

/// A fence that is surely slower than the host on at least one probe.
struct SlowFence<'a> {
    stack: &'a Stack,
    baseline: Option<&'a Stack>,
    inspection: &'a Inspection,
    /// Those probes, each with the fence's whole overhead.
    probes: Vec<(&'static str, Estimate)>,
}

pub fn explain(context: &Context, trials: &[Trial], baseline: Option<&Stack>, schedule: Schedule) -> Vec<Explanation> {
    // A runtime forbids most mechanisms inside it, so each is timed against the host whatever the baseline is.
    let options = &Options { baseline: None, ..context.options.clone() };
    let context = &Context { options, ..*context };
    let margin_pct = context.options.margin_pct;
    let slow_fences: Vec<_> = trials.iter().filter_map(|trial| SlowFence::of(trial, baseline, margin_pct)).collect();
    let mut explanations = Vec::new();
    for (done, fence) in slow_fences.iter().enumerate() {
        let its_share = schedule.share(slow_fences.len() - done);
        explanations.extend(fence.take_apart(context, its_share));
    }
    explanations
}

impl<'a> SlowFence<'a> {
    fn of(trial: &'a Trial, baseline: Option<&'a Stack>, margin_pct: f64) -> Option<Self> {
        let mut probes = Vec::new();
        for samples in &trial.probes {
            let Some(overhead) = samples.estimate() else { continue };
            if stats::verdict(overhead.interval_pct(), margin_pct) == Verdict::Slower {
                probes.push((samples.probe, overhead));
            }
        }
        if trial.stack.is_control() || probes.is_empty() {
            return None;
        }
        Some(Self { stack: &trial.stack, baseline, inspection: trial.inspection()?, probes })
    }

    /// One explanation for each probe.
    fn take_apart(&self, context: &Context, schedule: Schedule) -> Vec<Explanation> {
        let options = os::options_like(self.inspection, context.options.clone());
        let context = &Context { options: &options, cpus_to_explain: self.inspection.cpus.as_deref(), ..*context };
        let mechanisms = self.mechanisms();
        let probe_names: Vec<_> = self.probes.iter().map(|(name, _)| *name).collect();
        let mut trials = Vec::new();
        for mechanism in &mechanisms {
            if let Alone::As(id) = mechanism.alone {
                trials.push(Trial::new(&Stack::of(&[id]), &probe_names));
            }
        }
        turns::run(context, schedule, &mut trials);

        let mut explanations = Vec::new();
        for (index, &(probe, whole)) in self.probes.iter().enumerate() {
            let cost_of = |mechanism: &&Mechanism| (mechanism.joins, self.cost(context, mechanism, &trials, index));
            let costs = mechanisms.iter().map(cost_of).collect();
            let mut explanation = apportion(&self.stack.name, probe, whole, costs);
            if self.differs_only_by_its_kernel() {
                explanation.cause = Some(OTHER_KERNEL.name.to_owned());
            }
            explanations.push(explanation);
        }
        explanations
    }

    fn mechanisms(&self) -> Vec<&'static Mechanism> {
        // What another kernel says of its own mechanisms is no guide to what ours would cost.
        if self.has(&OTHER_KERNEL) {
            return vec![&OTHER_KERNEL];
        }
        let known = os::MECHANISMS.iter().chain([&CPU_SET]);
        known.filter(|mechanism| self.has(mechanism)).collect()
    }

    fn has(&self, mechanism: &Mechanism) -> bool {
        let is_in_both = |id| self.stack.holds(id) && self.baseline.is_some_and(|baseline| baseline.holds(id));
        let is_shared = matches!(mechanism.alone, Alone::As(id) if is_in_both(id));
        !is_shared && (mechanism.is_in_force)(self.stack, self.inspection)
    }

    /// With the host's CPUs and no quota, nothing but the kernel stands between the two sides.
    fn differs_only_by_its_kernel(&self) -> bool {
        self.has(&OTHER_KERNEL) && self.inspection.has_hosts_cpus && self.inspection.throttle.is_none()
    }

    fn cost(&self, context: &Context, mechanism: &Mechanism, trials: &[Trial], probe: usize) -> LayerCost {
        let mut cost = LayerCost {
            layer: mechanism.name.to_owned(),
            overhead_pct: None,
            ci95_pct: None,
            reason: None,
            stand_in: (mechanism.stand_in)(self.stack, context.options),
            change: mechanism.change.to_owned(),
            price: mechanism.price.to_owned(),
        };
        match mechanism.alone {
            Alone::Impossible(reason) => cost.reason = Some(reason.to_owned()),
            Alone::As(id) => {
                let trial = trials.iter().find(|trial| trial.stack.holds(id)).expect("each was given a trial");
                let result = trial.result(context, probe);
                cost.overhead_pct = result.overhead_pct;
                cost.ci95_pct = result.ci95_pct;
                cost.reason = result.reason;
            }
        }
        cost
    }
}
