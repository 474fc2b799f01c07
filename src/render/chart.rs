//! A chart as data: labelled rows of bars or points along one axis.

use super::number;
use crate::compare::Reading;
use crate::record::Nanos;

/// Beyond this an axis of overheads turns logarithmic.
pub(super) const LINEAR_WITHIN_PCT: f64 = 5.0;

pub(super) struct Chart {
    pub title: String,
    /// What must travel with the picture if it is cropped out of the page.
    pub conditions: String,
    pub axis: Axis,
    pub legend: Vec<(Ink, String)>,
    pub rows: Vec<ChartRow>,
}

pub(super) struct ChartRow {
    pub label: String,
    pub value: String,
    pub mark: Mark,
}

pub(super) enum Mark {
    /// Parts laid end to end from zero.
    Bar(Vec<(Ink, f64)>),
    /// An estimate and its interval, over the band in which it would be noise.
    Point { ink: Ink, reading: Reading, noise: Option<[f64; 2]> },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ink {
    Main,
    Rest,
    Up,
    Down,
    Neutral,
    Noise,
    /// Not measured by isoprof: modelled or published.
    Outline,
}

#[derive(Clone)]
pub(super) struct Axis {
    scale: fn(f64) -> f64,
    /// Both ends, after scaling.
    span: [f64; 2],
    pub ticks: Vec<(f64, String)>,
}

pub(super) fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, f64::max)
}

impl Chart {
    /// Bars from zero to the longest. Each states its value, so the axis has no ticks.
    pub fn of_bars(title: impl Into<String>, conditions: String, rows: impl IntoIterator<Item = ChartRow>) -> Self {
        let rows = Vec::from_iter(rows);
        let length = |row: &ChartRow| match &row.mark {
            Mark::Bar(parts) => parts.iter().map(|(_, part)| part).sum(),
            Mark::Point { reading, .. } => reading.value,
        };
        let axis = Axis { scale: |value| value, span: [0.0, largest(rows.iter().map(length))], ticks: Vec::new() };
        Self { title: title.into(), conditions, axis, legend: Vec::new(), rows }
    }

    /// With those of `entries` that its rows use.
    pub fn with_legend(mut self, entries: &[(Ink, &str)]) -> Self {
        let uses = |ink: Ink, row: &ChartRow| match &row.mark {
            Mark::Bar(parts) => parts.iter().any(|part| part.0 == ink && part.1 > 0.0),
            Mark::Point { ink: own, noise, .. } => *own == ink || (ink == Ink::Noise && noise.is_some()),
        };
        let used = entries.iter().filter(|(ink, _)| self.rows.iter().any(|row| uses(*ink, row)));
        self.legend = used.map(|&(ink, name)| (ink, name.to_owned())).collect();
        self
    }
}

impl ChartRow {
    pub fn bar(label: impl Into<String>, value: String, parts: impl Into<Vec<(Ink, f64)>>) -> Self {
        Self { label: label.into(), value, mark: Mark::Bar(parts.into()) }
    }
}

impl Axis {
    /// Linear near zero and logarithmic beyond, so that noise and 100× fit in one picture.
    pub fn of_overheads(percents: impl Iterator<Item = f64> + Clone) -> Self {
        // Where two would crowd each other, the earlier one stays.
        const TICKS: [(f64, &str); 11] = [
            (0.0, "0"),
            (10.0, "+10%"),
            (100.0, "+100%"),
            (900.0, "10×"),
            (9900.0, "100×"),
            (-10.0, "-10%"),
            (30.0, "+30%"),
            (3.0, "+3%"),
            (-3.0, "-3%"),
            (1.0, "+1%"),
            (-1.0, "-1%"),
        ];
        const LEAST_REACH_PCT: f64 = 1.5;
        const MARGIN: f64 = 1.06;
        let scale = |percent: f64| (percent / LINEAR_WITHIN_PCT).asinh();
        let below = largest(percents.clone().map(|percent| -percent)).max(LEAST_REACH_PCT);
        let above = largest(percents).max(LEAST_REACH_PCT);
        let span = [-scale(below) * MARGIN, scale(above) * MARGIN];
        Self::with_ticks(scale, span, TICKS.into_iter().map(|(at, text)| (at, text.to_owned())))
    }

    /// Nanoseconds on a log scale, from one power of ten to another.
    pub fn of_times(nanos: impl Iterator<Item = f64> + Clone) -> Self {
        const HIGHEST_POWER: f64 = 12.0;
        let powers = nanos.map(|time| time.log10().clamp(-1.0, HIGHEST_POWER));
        let first = powers.clone().fold(HIGHEST_POWER, f64::min).floor();
        let last = largest(powers).floor() + 1.0;
        let times = (first as i32..=last as i32).map(|power| 10f64.powi(power));
        let ticks = times.map(|time| (time, number::without_zeros(&number::nanos(Nanos(time)))));
        Self::with_ticks(f64::log10, [first, last], ticks)
    }

    /// Keeps the ticks that lie on the axis and clear of an earlier one.
    fn with_ticks(scale: fn(f64) -> f64, span: [f64; 2], ticks: impl Iterator<Item = (f64, String)>) -> Self {
        const CLEARANCE: f64 = 0.12;
        const ROUNDING: f64 = 1e-9;
        let mut axis = Self { scale, span, ticks: Vec::new() };
        for (at, text) in ticks {
            let is_on_axis = (span[0] - ROUNDING..=span[1] + ROUNDING).contains(&scale(at));
            let is_clear = axis.ticks.iter().all(|(other, _)| (axis.place(at) - axis.place(*other)).abs() > CLEARANCE);
            if is_on_axis && is_clear {
                axis.ticks.push((at, text));
            }
        }
        axis
    }

    /// Where `value` lies, from 0 to 1.
    pub fn place(&self, value: f64) -> f64 {
        let fraction = ((self.scale)(value) - self.span[0]) / (self.span[1] - self.span[0]);
        if fraction > 0.0 { fraction.min(1.0) } else { 0.0 }
    }
}
