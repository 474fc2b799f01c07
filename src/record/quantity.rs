//! The figures that can be compared between records and held to a budget.

use serde::Serialize;

use super::{ColdStart, Comparison, GapKind, Parcel};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub(crate) enum Quantity {
    Download,
    Installed,
    Packages,
    Executables,
    Overhead,
    ColdStart,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Unit {
    Bytes,
    Count,
    Percent,
    /// The difference between two percentages.
    Points,
    Ms,
}

/// A figure with its 95% interval, where it has one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Reading {
    pub value: f64,
    pub ci95: Option<[f64; 2]>,
}

impl From<Quantity> for &str {
    fn from(quantity: Quantity) -> Self {
        quantity.name()
    }
}

impl Quantity {
    pub const OF_PARCELS: [Self; 4] = [Self::Download, Self::Installed, Self::Packages, Self::Executables];
    pub const OF_FENCES: [Self; 2] = [Self::Overhead, Self::ColdStart];

    pub fn name(self) -> &'static str {
        match self {
            Self::Download => "download",
            Self::Installed => "installed",
            Self::Packages => "packages",
            Self::Executables => "executables",
            Self::Overhead => "overhead",
            Self::ColdStart => "cold-start",
        }
    }

    pub fn unit(self) -> Unit {
        match self {
            Self::Download | Self::Installed => Unit::Bytes,
            Self::Packages | Self::Executables => Unit::Count,
            Self::Overhead => Unit::Percent,
            Self::ColdStart => Unit::Ms,
        }
    }

    /// The unit of a difference between two of its figures.
    pub fn growth_unit(self) -> Unit {
        if self == Self::Overhead { Unit::Points } else { self.unit() }
    }

    /// A parcel's figure, or the reason that it has none.
    pub fn of(self, parcel: &Parcel) -> Result<u64, &str> {
        let (field, figure) = match self {
            Self::Download => ("download_bytes", parcel.download_bytes.map(|bytes| bytes.0)),
            Self::Installed => ("installed_bytes", parcel.installed_bytes.map(|bytes| bytes.0)),
            Self::Packages => ("packages", parcel.packages.as_ref().map(|packages| packages.count)),
            Self::Executables => ("executables", parcel.executables.map(|executables| executables.count)),
            Self::Overhead | Self::ColdStart => return Err("it is not a figure of a parcel"),
        };
        let gap_on = |field| parcel.gaps.iter().find(|gap| gap.field == field && gap.kind != GapKind::Note);
        figure.ok_or_else(|| gap_on(field).or(gap_on("*")).map_or("the record does not hold it", |gap| &gap.reason))
    }
}

impl Reading {
    pub fn exact(value: f64) -> Self {
        Self { value, ci95: None }
    }

    pub fn overhead(result: &Comparison) -> Option<Self> {
        Some(Self { value: result.overhead_pct?.0, ci95: result.ci95_pct.map(|ends| ends.map(|end| end.0)) })
    }

    pub fn cold_start(start: &ColdStart) -> Self {
        Self { value: start.median_ms.0, ci95: start.ci95_ms.map(|ends| ends.map(|end| end.0)) }
    }

    /// How far it lies above `old`. The two are independent, so their errors add in quadrature,
    /// each end of the new interval with the opposite end of the old.
    pub fn minus(self, old: Self) -> Self {
        let value = self.value - old.value;
        let ci95 = self.ci95.zip(old.ci95).map(|([low, high], [old_low, old_high])| {
            [
                value - (self.value - low).hypot(old_high - old.value),
                value + (high - self.value).hypot(old.value - old_low),
            ]
        });
        Self { value, ci95 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_joins_the_facing_ends_of_two_intervals() {
        let old = Reading { value: 10.0, ci95: Some([5.0, 13.0]) };
        let new = Reading { value: 20.0, ci95: Some([16.0, 32.0]) };
        assert_eq!(new.minus(old), Reading { value: 10.0, ci95: Some([5.0, 23.0]) });
        assert_eq!(new.minus(Reading::exact(10.0)).ci95, None);
    }
}
