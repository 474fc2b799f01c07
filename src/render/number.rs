//! Figures as people read them: three significant digits and a unit.

use crate::compare::{Reading, Unit};
use crate::record::{Bytes, Millis, Nanos};

/// From here on an overhead reads better as a multiple of the host's time.
const MULTIPLE_FROM_PCT: f64 = 900.0;

/// Beyond this a figure is nonsense, and is only kept short.
const ABSURD: f64 = 1e15;

fn significant(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        ..ABSURD => format!("{}{}", if value < 0.0 { "-" } else { "" }, count(value.abs().round() as u64)),
        _ => format!("{value:.1e}"),
    }
}

/// `value` in the first of `units`, each a thousand times the last, that keeps it below 1,000.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value.abs() >= 999.5 && unit + 1 < units.len() {
        value /= 1e3;
        unit += 1;
    }
    format!("{} {}", significant(value), units[unit])
}

pub(super) fn count(value: u64) -> String {
    let mut digits = value.to_string();
    for place in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(place, ',');
    }
    digits
}

pub(super) fn bytes(size: Bytes) -> String {
    plain(size.0 as f64, Unit::Bytes)
}

pub(super) fn nanos(time: Nanos) -> String {
    scaled(time.0, &["ns", "µs", "ms", "s"])
}

pub(super) fn millis(time: Millis) -> String {
    nanos(Nanos(time.0 * 1e6))
}

/// Requests a second, to three significant digits.
pub(super) fn rate(value: f64) -> String {
    let unit = 10f64.powf((value.abs().log10().floor() - 2.0).max(0.0));
    significant(if value.abs() < 1e3 { value } else { (value / unit).round() * unit })
}

pub(super) fn bandwidth(bits_per_second: u64) -> String {
    without_zeros(&scaled(bits_per_second as f64, &["bit/s", "kbit/s", "Mbit/s", "Gbit/s", "Tbit/s"]))
}

/// `1 µs` for `1.00 µs`, where the figure is exact.
pub(super) fn without_zeros(figure: &str) -> String {
    figure.replace(".00 ", " ").replace(".0 ", " ")
}

/// How many times `least` the `figure` is, where it is more.
pub(super) fn multiple(figure: u64, least: u64) -> Option<String> {
    (least > 0 && figure > least).then(|| ratio(figure as f64 / least as f64))
}

fn ratio(multiple: f64) -> String {
    format!("{}×", significant(multiple))
}

/// `part` as a share of `whole`.
pub(super) fn share(part: Bytes, whole: Bytes) -> Option<String> {
    let percent = (whole.0 > 0).then(|| part.0 as f64 * 100.0 / whole.0 as f64)?;
    Some(if percent > 0.0 && percent < 0.05 { "under 0.1%".to_owned() } else { format!("{percent:.1}%") })
}

/// An overhead, which keeps its sign.
pub(super) fn percent(value: f64) -> String {
    overhead(Reading::exact(value))
}

pub(super) fn overhead(reading: Reading) -> String {
    if reading.value >= MULTIPLE_FROM_PCT {
        ratio(1.0 + reading.value / 100.0)
    } else {
        format!("{}%", points(reading.value, decimals(reading)))
    }
}

/// Enough to show the interval's width.
fn decimals(reading: Reading) -> usize {
    match reading.ci95 {
        Some([low, high]) if high - low < 0.2 => 2,
        Some([low, high]) if high - low < 4.0 => 1,
        _ => usize::from(reading.value.abs() < 99.95),
    }
}

fn points(value: f64, decimals: usize) -> String {
    if value.abs() < ABSURD { format!("{value:+.decimals$}") } else { format!("{value:+.1e}") }
}

pub(super) fn plain(value: f64, unit: Unit) -> String {
    match unit {
        Unit::Bytes if value.abs() < 999.5 => format!("{value:.0} B"),
        Unit::Bytes => scaled(value, &["B", "kB", "MB", "GB", "TB", "PB", "EB"]),
        Unit::Count if value.abs() < 999.5 => format!("{value:.0}"),
        Unit::Count => significant(value),
        Unit::Percent => percent(value),
        Unit::Points => format!("{} points", points(value, 1)),
        Unit::Ms => millis(Millis(value)),
    }
}

/// A change, which has a sign in every unit.
pub(super) fn signed(value: f64, unit: Unit) -> String {
    let has_sign = value <= 0.0 || matches!(unit, Unit::Percent | Unit::Points);
    format!("{}{}", if has_sign { "" } else { "+" }, plain(value, unit))
}

/// `+19.1 to +19.9`, or nothing without an interval.
pub(super) fn interval(reading: Reading, unit: Unit) -> Option<String> {
    let [low, high] = reading.ci95?.map(|end| match unit {
        Unit::Percent if reading.value >= MULTIPLE_FROM_PCT => ratio(1.0 + end / 100.0),
        Unit::Percent | Unit::Points => points(end, decimals(reading)),
        _ => plain(end, unit),
    });
    Some(format!("{} to {high}", without_unit_of(&high, &low)))
}

/// `text` without its last unit, where that is the unit of `neighbour` and its only one.
fn without_unit_of<'a>(neighbour: &str, text: &'a str) -> &'a str {
    let unit = neighbour.find(' ').map_or("", |space| &neighbour[space..]);
    text.strip_suffix(unit).filter(|rest| !rest.contains("s to ")).unwrap_or(text)
}

/// A figure and its interval, for a sentence.
pub(super) fn with_interval(reading: Reading, unit: Unit) -> String {
    let value = if unit == Unit::Percent { overhead(reading) } else { plain(reading.value, unit) };
    match (reading.ci95, interval(reading, unit)) {
        (Some([low, high]), _) if unit == Unit::Percent && reading.value < 100.0 && high - low < 10.0 => {
            // So narrow an interval is as good as symmetric.
            format!("{value} ±{:.*}", decimals(reading), (high - low) / 2.0)
        }
        (_, Some(interval)) => format!("{value} ({})", without_unit_of(&value, &interval)),
        _ => value,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_unit() {
        let sizes = [0, 999, 1_000, 9_996, 999_499, 999_500, 63_327_223, u64::MAX].map(|size| bytes(Bytes(size)));
        assert_eq!(sizes, ["0 B", "999 B", "1.00 kB", "10.0 kB", "999 kB", "1.00 MB", "63.3 MB", "18.4 EB"]);
        assert_eq!([227.0, 1380.0, 4e12].map(|ns| nanos(Nanos(ns))), ["227 ns", "1.38 µs", "4,000 s"]);
        assert_eq!([0, 999, 1_000, 123_456, 1_234_567].map(count), ["0", "999", "1,000", "123,456", "1,234,567"]);
    }

    #[test]
    fn an_overhead_keeps_its_sign_and_shows_its_interval() {
        let shown = |value, low, high| with_interval(Reading { value, ci95: Some([low, high]) }, Unit::Percent);
        assert_eq!(shown(19.5, 19.1, 19.9), "+19.5% ±0.4");
        assert_eq!(shown(-0.04, -0.1, 0.02), "-0.04% ±0.06");
        assert_eq!(shown(30.0, 2.0, 65.0), "+30.0% (+2.0 to +65.0)");
        assert_eq!(shown(19_500.0, 19_000.0, 20_000.0), "196× (191× to 201×)");
    }

    #[test]
    fn a_unit_is_repeated_only_where_it_changes() {
        let shown = |value, low, high| with_interval(Reading { value, ci95: Some([low, high]) }, Unit::Ms);
        assert_eq!(shown(4.2, 2.8, 6.4), "4.20 ms (2.80 to 6.40)");
        assert_eq!(shown(1.1, 0.9, 1.3), "1.10 ms (900 µs to 1.30 ms)");
    }

    #[test]
    fn nonsense_stays_short() {
        for value in [f64::MAX, f64::MIN, f64::INFINITY, f64::NAN, f64::MIN_POSITIVE] {
            for unit in [Unit::Bytes, Unit::Count, Unit::Percent, Unit::Points, Unit::Ms] {
                assert!(signed(value, unit).len() < 20, "{value} {unit:?}");
            }
        }
    }
}
