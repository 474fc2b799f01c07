//! Estimates, intervals and verdicts, as pure functions.

use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, StudentsT};

use crate::record::{Percent, Verdict};

/// The share of samples set aside at each end. A few pairs get an unlucky memory layout and land far out.
const TRIM: f64 = 0.2;
/// Below this, trimming leaves too few samples for the interval to keep its coverage.
const FEWEST_TO_TRIM: usize = 10;

/// A value with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub centre: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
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

/// The order statistics that hold the median with at least 95% confidence. It takes six samples.
pub fn median_interval(samples: impl IntoIterator<Item = f64>) -> Option<[f64; 2]> {
    let samples = sorted(samples);
    let below = Binomial::new(0.5, samples.len() as u64).ok()?;
    let is_unlikely = |count: &usize| below.cdf(*count as u64) <= 0.025;
    let outside = (0..samples.len() / 2).take_while(is_unlikely).last()?;
    Some([samples[outside], samples[samples.len() - 1 - outside]])
}

/// The trimmed mean, with Yuen's interval from the winsorised variance. It takes two samples.
pub fn trimmed_mean(samples: impl IntoIterator<Item = f64>) -> Option<Estimate> {
    let samples = sorted(samples);
    let cut = if samples.len() < FEWEST_TO_TRIM { 0 } else { (samples.len() as f64 * TRIM) as usize };
    let kept = &samples[cut..samples.len() - cut];
    let count = kept.len() as f64;
    let t = StudentsT::new(0.0, 1.0, count - 1.0).ok()?.inverse_cdf(0.975);
    let winsorised = samples.iter().map(|sample| sample.clamp(kept[0], kept[kept.len() - 1]));
    let winsorised_mean = winsorised.clone().sum::<f64>() / samples.len() as f64;
    let squares: f64 = winsorised.map(|sample| (sample - winsorised_mean).powi(2)).sum();
    let standard_error = (squares / (count * (count - 1.0))).sqrt();
    let half_width = t * standard_error;
    let centre = kept.iter().sum::<f64>() / count;
    Some(Estimate { centre, low: centre - half_width, high: centre + half_width })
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

    /// Roughly normal around zero, with one sample in ten ten times as far out.
    fn noise(rng: &mut fastrand::Rng) -> f64 {
        let normal = std::iter::repeat_with(|| rng.f64()).take(12).sum::<f64>() - 6.0;
        if rng.u8(..10) == 0 { 10.0 * normal } else { normal }
    }

    #[test]
    fn the_interval_covers_the_truth_95_times_in_100() {
        let mut rng = fastrand::Rng::with_seed(7);
        for pairs in [2, 5, 10, 40, 200] {
            let mut covers = || {
                let estimate = trimmed_mean((0..pairs).map(|_| 3.0 + noise(&mut rng))).unwrap();
                (estimate.low..=estimate.high).contains(&3.0)
            };
            let covered = (0..2000).filter(|_| covers()).count();
            assert!((1870..=1960).contains(&covered), "{covered} of 2000 with {pairs} pairs");
        }
    }

    #[test]
    fn a_few_samples_get_students_interval() {
        let estimate = trimmed_mean([1.0, 2.0, 3.0]).unwrap();
        assert_eq!(estimate.centre, 2.0);
        assert!((estimate.high - (2.0 + 4.302_653 / 3f64.sqrt())).abs() < 1e-4, "{estimate:?}");
        assert_eq!(trimmed_mean([1.0]), None);
        assert_eq!(trimmed_mean([]), None);
    }

    #[test]
    fn the_median_interval_follows_the_sign_test() {
        assert_eq!(median_interval((1..=5).map(f64::from)), None);
        assert_eq!(median_interval((1..=6).map(f64::from)), Some([1.0, 6.0]));
        assert_eq!(median_interval((1..=20).map(f64::from)), Some([6.0, 15.0]));
        assert_eq!(median([4.0, 1.0, 2.0, 3.0]), Some(2.5));
        assert_eq!(median([]), None);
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
