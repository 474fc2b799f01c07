//! Budgets and link speeds, as people type them.

use std::num::NonZeroU64;

use crate::compare::{Budget, Quantity, Unit};

/// A limit on a figure, such as `download=50MB`.
pub(super) fn budget(text: &str) -> Result<Budget, String> {
    let (quantity, limit) = name_and_limit(text)?;
    in_unit(quantity, limit, quantity.unit())
}

/// A limit on growth, which can also be a share of the old figure, such as `download=10%`.
pub(super) fn growth_budget(text: &str) -> Result<Budget, String> {
    let (quantity, limit) = name_and_limit(text)?;
    let relative = limit.ends_with('%') && !quantity.is_overhead();
    in_unit(quantity, limit, if relative { Unit::Percent } else { quantity.growth_unit() })
}

fn name_and_limit(text: &str) -> Result<(Quantity, &str), String> {
    let (name, limit) = text.split_once('=').ok_or("write it as NAME=LIMIT, such as download=50MB")?;
    let wanted = name.trim().to_lowercase().replace(['_', ' '], "-");
    let known = [&Quantity::OF_PARCELS[..], &[Quantity::Hidden], &Quantity::OF_FENCES, &Quantity::OF_SERVICES].concat();
    let quantity = known.iter().find(|quantity| quantity.name() == wanted).ok_or_else(|| {
        let names: Vec<_> = known.iter().map(|quantity| quantity.name()).collect();
        format!("no budget has that name; the budgets are {}", names.join(", "))
    })?;
    Ok((*quantity, limit.trim()))
}

fn in_unit(quantity: Quantity, typed: &str, unit: Unit) -> Result<Budget, String> {
    let amount = typed.strip_prefix('+').unwrap_or(typed);
    let (limit, example) = match unit {
        Unit::Bytes => {
            (parse_size::parse_size(amount).ok().map(|bytes| bytes as f64), "a size, such as 50MB or 1.5GiB")
        }
        Unit::Count => (amount.parse::<u64>().ok().map(|count| count as f64), "a whole number, such as 100"),
        Unit::Percent | Unit::Points => (percentage(amount), "a percentage, such as 5%"),
        Unit::Ms => (milliseconds(amount), "a time, such as 50ms or 0.2s"),
    };
    let limit = limit.ok_or_else(|| format!("the {} budget takes {example}", quantity.name()))?;
    Ok(Budget { text: format!("{}={typed}", quantity.name()), quantity, limit, unit })
}

fn percentage(text: &str) -> Option<f64> {
    let value: f64 = text.strip_suffix('%').unwrap_or(text).trim().parse().ok()?;
    (value.is_finite() && value >= 0.0).then_some(value)
}

fn milliseconds(text: &str) -> Option<f64> {
    humantime::parse_duration(text).ok().map(|time| time.as_nanos() as f64 / 1e6)
}

/// Bits a second, from `100Mbit`, `1 Gbps` or `12.5MB/s`. Only a capital B means bytes.
pub(super) fn bandwidth(text: &str) -> Result<NonZeroU64, String> {
    const RATES: [&str; 3] = ["/s", "ps", "PS"];
    const UNITS: [(&str, u64); 5] = [("bits", 1), ("bit", 1), ("Bit", 1), ("b", 1), ("B", 8)];
    let advice = || "give a speed above zero with its unit, such as 100Mbit, 1Gbps or 12.5MB/s".to_owned();
    let text = text.trim();
    let amount = RATES.iter().find_map(|rate| text.strip_suffix(rate)).unwrap_or(text);
    // A bare 100 could be meant as bits or as megabits.
    if !amount.ends_with(char::is_alphabetic) {
        return Err(advice());
    }
    let without_unit = UNITS.iter().find_map(|&(unit, bits)| Some((amount.strip_suffix(unit)?, bits)));
    let (count, bits_in_unit) = without_unit.unwrap_or((amount, 1));
    let count = parse_size::parse_size(count).map_err(|_| advice())?;
    count.checked_mul(bits_in_unit).and_then(NonZeroU64::new).ok_or_else(advice)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_are_read_as_people_type_them() {
        for (text, limit) in [
            ("download=50MB", 50e6),
            ("download=50 MiB", 52_428_800.0),
            (" Installed = 1.5g ", 1.5e9),
            ("download=1234", 1234.0),
            ("packages=100", 100.0),
            ("overhead=5%", 5.0),
            ("overhead=+2.5 %", 2.5),
            ("cold_start=0.2s", 200.0),
            ("cold-start=1.5 ms", 1.5),
        ] {
            assert_eq!(budget(text).map(|budget| budget.limit), Ok(limit), "{text}");
        }
    }

    #[test]
    fn a_limit_that_could_mean_two_things_is_refused() {
        for text in ["download", "download=", "download=1,5g", "download=-1", "download=10%", "packages=1.5"] {
            assert!(budget(text).is_err(), "{text}");
        }
        for text in ["overhead=NaN", "overhead=inf", "overhead=-1%", "cold-start=50", "size=1MB"] {
            assert!(budget(text).is_err(), "{text}");
        }
    }

    #[test]
    fn growth_can_be_a_share_of_the_old_figure() {
        assert_eq!(growth_budget("download=10%").map(|budget| budget.unit), Ok(Unit::Percent));
        assert_eq!(growth_budget("download=+1MB").map(|budget| budget.unit), Ok(Unit::Bytes));
        assert_eq!(growth_budget("overhead=2%").map(|budget| budget.unit), Ok(Unit::Points));
    }

    #[test]
    fn speeds_are_bits_unless_they_say_bytes() {
        for text in ["100Mbit", "100 Mbit/s", "100mbps", "100Mb/s", "100M", "0.1Gbps", "12.5MB/s", "12.5 MBps"] {
            assert_eq!(bandwidth(text).map(u64::from), Ok(100_000_000), "{text}");
        }
        for text in ["100", "0Mbit", "-1Mbit", "fast", "", "18EB/s"] {
            assert!(bandwidth(text).is_err(), "{text}");
        }
    }
}
