//! The figures that can be compared between records and held to a budget.

use serde::Serialize;

use crate::record::{ColdStart, Comparison, Field, Gap, Parcel, Percent};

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

    pub fn is_timing(self) -> bool {
        Self::OF_FENCES.contains(&self)
    }

    /// A parcel's figure, or the reason that it has none.
    pub fn of(self, parcel: &Parcel) -> Result<u64, &str> {
        let figure = match self {
            Self::Download => parcel.download_bytes.map(|bytes| bytes.0),
            Self::Installed => parcel.installed_bytes.map(|bytes| bytes.0),
            Self::Packages => parcel.packages.as_ref().map(|packages| packages.count),
            Self::Executables => parcel.executables.map(|executables| executables.count),
            Self::Overhead | Self::ColdStart => None,
        };
        figure.ok_or_else(|| self.gap_in(parcel).map_or("the record does not hold it", |gap| &gap.reason))
    }

    /// The gap that says why a parcel lacks this figure.
    pub fn gap_in(self, parcel: &Parcel) -> Option<&Gap> {
        let field = match self {
            Self::Download => Field::DownloadBytes,
            Self::Installed => Field::InstalledBytes,
            Self::Packages => Field::Packages,
            Self::Executables => Field::Executables,
            Self::Overhead | Self::ColdStart => return None,
        };
        Gap::on(field, &parcel.gaps).or(Gap::on(Field::All, &parcel.gaps))
    }
}

impl Reading {
    pub fn exact(value: f64) -> Self {
        Self { value, ci95: None }
    }

    pub fn percent(value: Percent, ci95: Option<[Percent; 2]>) -> Self {
        Self { value: value.0, ci95: ci95.map(|[low, high]| [low.0, high.0]) }
    }

    pub fn overhead(result: &Comparison) -> Option<Self> {
        Some(Self::percent(result.overhead_pct?, result.ci95_pct))
    }

    pub fn cold_start(start: &ColdStart) -> Self {
        Self { value: start.median_ms.0, ci95: start.ci95_ms.map(|[low, high]| [low.0, high.0]) }
    }

    /// Its interval, or else its value twice.
    pub fn ends(self) -> [f64; 2] {
        self.ci95.unwrap_or([self.value; 2])
    }

    /// How far it lies above `old`. The two are independent, so their errors add in quadrature,
    /// each end of the new interval with the opposite end of the old.
    pub fn minus(self, old: Self) -> Self {
        let value = self.value - old.value;
        let (Some([low, high]), Some([old_low, old_high])) = (self.ci95, old.ci95) else {
            return Self::exact(value);
        };
        let error_below = (self.value - low).hypot(old_high - old.value);
        let error_above = (high - self.value).hypot(old.value - old_low);
        Self { value, ci95: Some([value - error_below, value + error_above]) }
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
