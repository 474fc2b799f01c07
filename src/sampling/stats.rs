//! Estimates, intervals and verdicts, as pure functions.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::record::{Percent, Verdict};

/// The share of samples set aside at each end. A few pairs get an unlucky memory layout and land far out.
const TRIM: f64 = 0.2;
/// Below this, trimming leaves too few samples for the interval to keep its coverage.
const FEWEST_TO_TRIM: usize = 10;
/// A run is cut into this many stretches of time, whose means show how much the machine moved.
const STRETCHES: usize = 10;

/// A value with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub centre: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    fn within(centre: f64, half_width: f64) -> Self {
        Self { centre, low: centre - half_width, high: centre + half_width }
    }

    pub fn interval_pct(self) -> [Percent; 2] {
        [percent(self.low), percent(self.high)]
    }
}

/// A log-ratio as a signed percentage.
pub fn percent(log_ratio: f64) -> Percent {
    Percent(100.0 * log_ratio.exp_m1())
}

fn sorted(samples: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut samples: Vec<_> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples
}

/// `None` of no samples.
pub fn median(samples: impl IntoIterator<Item = f64>) -> Option<f64> {
    let samples = sorted(samples);
    let upper_middle = samples.get(samples.len() / 2)?;
    let lower_middle = samples[(samples.len() - 1) / 2];
    Some((upper_middle + lower_middle) / 2.0)
}

/// A log-ratio of the two sides, from samples in the order in which they were taken. It takes two.
///
/// Pairing cancels the machine's drift in all but the fence's own cost, and a cost that is not there cannot drift.
/// So the allowance for drift takes the interval at most half of the way to zero.
pub fn ratio_over_time(samples: impl IntoIterator<Item = f64>) -> Option<Estimate> {
    let Spread { centre, of_this_run, of_any_run } = Spread::of(&Vec::from_iter(samples))?;
    let clearance = (centre.abs() - of_this_run).max(0.0);
    Some(Estimate::within(centre, of_any_run.min(of_this_run + clearance / 2.0)))
}

/// The log of one side's own figure, from samples in the order in which they were taken. It takes two.
pub fn level_over_time(samples: impl IntoIterator<Item = f64>) -> Option<Estimate> {
    let spread = Spread::of(&Vec::from_iter(samples))?;
    Some(Estimate::within(spread.centre, spread.of_any_run))
}

/// A trimmed mean, and two half-widths of its 95% interval.
struct Spread {
    centre: f64,
    /// For the machine as it was during the run. Neighbouring samples share its state, so they count as less than
    /// independent ones would.
    of_this_run: f64,
    /// For another run. The machine's slow changes do not average out, so all of this run may be one draw of them.
    of_any_run: f64,
}

impl Spread {
    fn of(samples: &[f64]) -> Option<Self> {
        let ranked = sorted(samples.iter().copied());
        let cut = if ranked.len() < FEWEST_TO_TRIM { 0 } else { (ranked.len() as f64 * TRIM) as usize };
        let kept = &ranked[cut..ranked.len() - cut];
        let t_of_samples = student(kept.len())?;

        // Yuen's standard error is that of the winsorised samples, over the share that was kept.
        let scale = samples.len() as f64 / kept.len() as f64;
        let winsorised: Vec<_> = samples.iter().map(|sample| sample.clamp(kept[0], kept[kept.len() - 1])).collect();
        let if_independent = squares(&winsorised) / (kept.len() * (kept.len() - 1)) as f64;

        let means: Vec<_> = stretches(&winsorised, STRETCHES).map(|stretch| scale * average(stretch)).collect();
        let count = means.len() as f64;
        let between_stretches = squares(&means) / (count - 1.0);
        let t_of_stretches = student(means.len())?;
        let of_this_run =
            (t_of_samples * if_independent.sqrt()).max(t_of_stretches * (between_stretches / count).sqrt());
        let drift = (between_stretches - count * if_independent).max(0.0).sqrt();
        Some(Self { centre: average(kept), of_this_run, of_any_run: of_this_run.hypot(t_of_stretches * drift) })
    }
}

/// The plain mean of independent values. It takes two.
pub fn mean(values: &[f64]) -> Option<Estimate> {
    let t = student(values.len())?;
    let variance = squares(values) / (values.len() - 1) as f64;
    Some(Estimate::within(average(values), t * (variance / values.len() as f64).sqrt()))
}

/// The log of a whole run's percentile, with the interval that the same figure of its stretches gives it.
///
/// All that the stretches differ by counts as drift, since another run may fall wholly into the state of one.
pub fn pooled_over_time(whole: f64, of_stretches: &[f64]) -> Option<Estimate> {
    let t = student(of_stretches.len())?;
    let count = of_stretches.len() as f64;
    // In plain ratios towards each end. In logs, one stall would stretch both ends by orders of magnitude.
    let reach = |direction: f64| {
        let squares: f64 = of_stretches.iter().map(|stretch| (direction * (stretch - whole)).exp_m1().powi(2)).sum();
        let drift = squares / (count - 1.0);
        (t * (drift + drift / count).sqrt()).ln_1p()
    };
    Some(Estimate { centre: whole, low: whole - reach(-1.0), high: whole + reach(1.0) })
}

/// `items` in at most `count` unbroken parts of nearly one length.
pub fn stretches<T>(items: &[T], count: usize) -> impl Iterator<Item = &[T]> {
    let count = count.min(items.len());
    (0..count).map(move |index| &items[index * items.len() / count..(index + 1) * items.len() / count])
}

/// The factor of a 95% interval from `count` values. `None` of fewer than two.
fn student(count: usize) -> Option<f64> {
    Some(StudentsT::new(0.0, 1.0, count as f64 - 1.0).ok()?.inverse_cdf(0.975))
}

fn average(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The sum of the squared distances from the average.
fn squares(values: &[f64]) -> f64 {
    let average = average(values);
    values.iter().map(|value| (value - average).powi(2)).sum()
}

pub fn verdict([Percent(low), Percent(high)]: [Percent; 2], margin_pct: f64) -> Verdict {
    if -margin_pct <= low && high <= margin_pct {
        Verdict::Same
    } else if low > 0.0 {
        Verdict::Slower
    } else if high < 0.0 {
        Verdict::Faster
    } else {
        Verdict::Inconclusive
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn normal(rng: &mut fastrand::Rng) -> f64 {
        std::iter::repeat_with(|| rng.f64()).take(12).sum::<f64>() - 6.0
    }

    /// With one sample in ten ten times as far out.
    fn noise(rng: &mut fastrand::Rng) -> f64 {
        let normal = normal(rng);
        if rng.u8(..10) == 0 { 10.0 * normal } else { normal }
    }

    /// Of 1,000 runs, those whose interval holds `truth`. The machine's state wanders by about `drift`.
    fn covered(truth: f64, pairs: usize, drift: f64, estimate: fn(Vec<f64>) -> Option<Estimate>) -> usize {
        let mut rng = fastrand::Rng::with_seed(7);
        // It forgets in about a third of the run.
        let memory = 1.0 - 3.0 / pairs.max(3) as f64;
        let mut covers = || {
            let mut state = drift * normal(&mut rng);
            let mut sample = || {
                state = memory * state + drift * (1.0 - memory * memory).sqrt() * normal(&mut rng);
                truth + state + noise(&mut rng)
            };
            let found = estimate((0..pairs).map(|_| sample()).collect()).unwrap();
            (found.low..=found.high).contains(&truth)
        };
        (0..1000).filter(|_| covers()).count()
    }

    #[test]
    fn on_a_steady_machine_the_interval_of_no_cost_covers_zero_about_95_times_in_100() {
        for pairs in [2, 5, 10, 40, 200] {
            let covered = covered(0.0, pairs, 0.0, ratio_over_time);
            assert!((935..=985).contains(&covered), "{covered} of 1000 with {pairs} pairs");
        }
    }

    #[test]
    fn on_a_drifting_machine_the_interval_of_a_cost_mostly_covers_it() {
        // A state that lasts a third of the run is a hard case: much of it is the same in all stretches.
        for (pairs, drift) in [(50, 1.0), (50, 3.0), (200, 1.0), (200, 3.0)] {
            for estimate in [ratio_over_time, level_over_time] {
                let covered = covered(100.0, pairs, drift, estimate);
                assert!(covered >= 850, "{covered} of 1000 with {pairs} pairs and a drift of {drift}");
            }
        }
        let out_of_order = |mut samples: Vec<f64>| {
            fastrand::Rng::with_seed(1).shuffle(&mut samples);
            ratio_over_time(samples)
        };
        assert!(covered(100.0, 200, 3.0, out_of_order) < 700, "the order of the samples is what shows the drift");
    }

    #[test]
    fn drift_does_not_hide_a_cost_that_every_stretch_shows() {
        let rising = (0..100).map(|pair| 1.0 + f64::from(pair) / 10.0);
        assert!(level_over_time(rising.clone()).unwrap().low < 0.0);
        assert!(ratio_over_time(rising).unwrap().low > 0.0);
    }

    #[test]
    fn a_few_samples_get_students_interval() {
        let estimate = ratio_over_time([1.0, 2.0, 3.0]).unwrap();
        assert_eq!(estimate.centre, 2.0);
        assert!((estimate.high - (2.0 + 4.302_653 / 3f64.sqrt())).abs() < 1e-4, "{estimate:?}");
        assert_eq!([ratio_over_time([1.0]), ratio_over_time([])], [None; 2]);
    }

    #[test]
    fn an_even_count_has_its_median_between_two_samples() {
        assert_eq!([median([4.0, 1.0, 2.0, 3.0]), median([])], [Some(2.5), None]);
    }

    #[test]
    fn verdicts_follow_the_margin_and_keep_their_sign() {
        let of = |low, high| verdict([Percent(low), Percent(high)], 1.0);
        assert_eq!(of(0.2, 0.9), Verdict::Same);
        assert_eq!(of(0.2, 1.1), Verdict::Slower);
        assert_eq!(of(-1.1, -0.2), Verdict::Faster);
        assert_eq!(of(-0.2, 1.1), Verdict::Inconclusive);
    }
}
