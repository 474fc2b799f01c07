//! From the costs of a fence and of its mechanisms to its cause and to what is left unexplained.

use crate::record::{Explanation, LayerCost, Percent};
use crate::sampling::stats::{self, Estimate};

/// How a mechanism's cost joins the others'.
#[derive(Clone, Copy, PartialEq)]
pub enum Joins {
    /// It is work done in each operation.
    Adds,
    /// It rations CPU time, and so stretches the others' work too.
    Stretches,
}

/// A figure and how far its interval reaches below and above it, as shares of the host's time.
#[derive(Clone, Copy, Default)]
struct Share {
    value: f64,
    below: f64,
    above: f64,
}

impl Share {
    fn of(Percent(value): Percent, [Percent(low), Percent(high)]: [Percent; 2]) -> Self {
        Self { value: value / 100.0, below: (value - low) / 100.0, above: (high - value) / 100.0 }
    }

    /// Each mechanism is timed by pairs of its own, so the errors are independent.
    fn plus(self, other: Self) -> Self {
        Self {
            value: self.value + other.value,
            below: self.below.hypot(other.below),
            above: self.above.hypot(other.above),
        }
    }

    fn minus(self, other: Self) -> Self {
        self.plus(Self { value: -other.value, below: other.above, above: other.below })
    }

    fn stretched_by(self, other: Self) -> Self {
        let own_factor = 1.0 + self.value;
        let other_factor = 1.0 + other.value;
        Self {
            value: own_factor * other_factor - 1.0,
            below: (self.below * other_factor).hypot(other.below * own_factor),
            above: (self.above * other_factor).hypot(other.above * own_factor),
        }
    }

    fn interval_pct(self) -> [Percent; 2] {
        [Percent(100.0 * (self.value - self.below)), Percent(100.0 * (self.value + self.above))]
    }
}

pub fn apportion(fence: &str, probe: &str, whole: Estimate, costs: Vec<(Joins, LayerCost)>) -> Explanation {
    let overhead_pct = stats::percent(whole.centre);
    let unexplained = Share::of(overhead_pct, whole.interval_pct()).minus(together(&costs));

    let mut layers: Vec<_> = costs.into_iter().map(|(_, layer)| layer).collect();
    layers.sort_by(|a, b| cost_pct(b).total_cmp(&cost_pct(a)));
    let cause = layers.first().filter(|costliest| is_the_cause(costliest, overhead_pct));
    Explanation {
        fence: fence.to_owned(),
        probe: probe.to_owned(),
        overhead_pct,
        cause: cause.map(|layer| layer.layer.clone()),
        unexplained_pct: Percent(100.0 * unexplained.value),
        unexplained_ci95_pct: unexplained.interval_pct(),
        layers,
    }
}

/// What the mechanisms that were measured would cost together.
fn together(costs: &[(Joins, LayerCost)]) -> Share {
    let shares = |wanted: Joins| {
        let layers = costs.iter().filter(move |(joins, _)| *joins == wanted);
        layers.filter_map(|(_, layer)| Some(Share::of(layer.overhead_pct?, layer.ci95_pct?)))
    };
    let added = shares(Joins::Adds).fold(Share::default(), Share::plus);
    shares(Joins::Stretches).fold(added, Share::stretched_by)
}

/// One that was not measured ranks last.
fn cost_pct(layer: &LayerCost) -> f64 {
    layer.overhead_pct.map_or(f64::NEG_INFINITY, |percent| percent.0)
}

fn is_the_cause(costliest: &LayerCost, whole: Percent) -> bool {
    let is_surely_slower = costliest.ci95_pct.is_some_and(|[low, _]| low.0 > 0.0);
    let carries_half = cost_pct(costliest) >= whole.0 / 2.0;
    is_surely_slower && carries_half
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layer(name: &str, overhead: Option<f64>, half_width: f64) -> (Joins, LayerCost) {
        let cost = LayerCost {
            layer: name.to_owned(),
            overhead_pct: overhead.map(Percent),
            ci95_pct: overhead.map(|centre| [Percent(centre - half_width), Percent(centre + half_width)]),
            reason: None,
            stand_in: None,
            change: String::new(),
            price: String::new(),
        };
        (if name == "quota" { Joins::Stretches } else { Joins::Adds }, cost)
    }

    /// Its cause, and what is unexplained with the ends of that interval, to the nearest percent.
    fn explained(whole_pct: f64, layers: Vec<(Joins, LayerCost)>) -> (Option<String>, [f64; 3]) {
        let centre = (whole_pct / 100.0).ln_1p();
        let explanation = apportion("podman", "syscall", Estimate { centre, low: centre, high: centre }, layers);
        let [low, high] = explanation.unexplained_ci95_pct;
        (explanation.cause, [explanation.unexplained_pct, low, high].map(|percent| percent.0.round()))
    }

    #[test]
    fn the_layer_that_carries_most_is_the_cause() {
        let layers =
            vec![layer("kernel", None, 0.0), layer("namespaces", Some(-1.0), 4.0), layer("seccomp", Some(18.0), 3.0)];
        assert_eq!(explained(20.0, layers), (Some("seccomp".to_owned()), [3.0, -2.0, 8.0]));
    }

    #[test]
    fn a_quota_stretches_the_other_layers_work() {
        let layers = vec![layer("seccomp", Some(20.0), 1.0), layer("quota", Some(300.0), 0.0)];
        assert_eq!(explained(380.0, layers), (Some("quota".to_owned()), [0.0, -4.0, 4.0]));
    }

    #[test]
    fn with_no_layer_measured_the_rest_has_the_lopsided_interval_of_the_whole() {
        let whole = Estimate { centre: 16f64.ln(), low: 2f64.ln(), high: 128f64.ln() };
        let rest = apportion("gvisor", "open", whole, vec![layer("kernel", None, 0.0)]).unexplained_ci95_pct;
        assert_eq!(rest.map(|end| end.0.round()), [100.0, 12_700.0]);
    }

    #[test]
    fn a_small_or_unsure_layer_is_no_cause() {
        for only in [layer("seccomp", Some(4.0), 1.0), layer("seccomp", Some(18.0), 19.0)] {
            assert_eq!(explained(20.0, vec![only]).0, None);
        }
    }
}
