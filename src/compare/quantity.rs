//! The figures that can be compared between records and held to a budget.

use serde::Serialize;

use crate::record::{Bytes, ColdStart, Comparison, Cost, Field, Gap, Millis, Nanos, Parcel, Percent, ServiceResult};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub(crate) enum Quantity {
    Download,
    Installed,
    Packages,
    Executables,
    /// Files that later layers replace or delete.
    Hidden,
    Overhead,
    ColdStart,
    Latency,
    Cpu,
    Client,
    P99,
    FirstResponse,
    Memory,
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
    pub const OF_SERVICES: [Self; 6] =
        [Self::Latency, Self::Cpu, Self::Client, Self::P99, Self::FirstResponse, Self::Memory];

    pub fn name(self) -> &'static str {
        match self {
            Self::Download => "download",
            Self::Installed => "installed",
            Self::Packages => "packages",
            Self::Executables => "executables",
            Self::Hidden => "hidden",
            Self::Overhead => "overhead",
            Self::ColdStart => "cold-start",
            Self::Latency => "latency",
            Self::Cpu => "cpu",
            Self::Client => "client",
            Self::P99 => "p99",
            Self::FirstResponse => "first-response",
            Self::Memory => "memory",
        }
    }

    pub fn unit(self) -> Unit {
        match self {
            Self::Download | Self::Installed | Self::Hidden | Self::Memory => Unit::Bytes,
            Self::Packages | Self::Executables => Unit::Count,
            Self::Overhead | Self::Latency | Self::Cpu | Self::Client => Unit::Percent,
            Self::ColdStart | Self::P99 | Self::FirstResponse => Unit::Ms,
        }
    }

    /// The unit of a difference between two of its figures.
    pub fn growth_unit(self) -> Unit {
        if self.is_overhead() { Unit::Points } else { self.unit() }
    }

    /// It is a percentage over a baseline.
    pub fn is_overhead(self) -> bool {
        self.unit() == Unit::Percent
    }

    /// It differs from run to run, as a service's memory does too, and has an interval.
    pub fn is_timing(self) -> bool {
        !Self::OF_PARCELS.contains(&self) && self != Self::Hidden
    }

    pub fn is_of_a_service(self) -> bool {
        Self::OF_SERVICES.contains(&self)
    }

    /// A service's figure in one fence, or the reason that it has none.
    pub fn of_a_service(self, result: &ServiceResult) -> Result<Reading, &str> {
        let (figure, field) = match self {
            Self::Latency => (result.latency.map(Reading::cost), Field::Latency),
            Self::Cpu => (result.cpu.map(Reading::cost), Field::Cpu),
            Self::Client => (result.client.map(Reading::cost), Field::All),
            Self::P99 => {
                (result.tail.map(|tail| Reading::nanos(tail.fenced.p99_ns, tail.fenced.p99_ci95_ns)), Field::Tail)
            }
            Self::FirstResponse => {
                (result.first_response_ms.map(|time| Reading::millis(time, result.first_response_ci95_ms)), Field::All)
            }
            Self::Memory => {
                (result.memory_bytes.map(|size| Reading::bytes(size, result.memory_ci95_bytes)), Field::MemoryBytes)
            }
            _ => (None, Field::All),
        };
        let reason = result.reason.as_ref().or(Gap::on(field, &result.gaps).map(|gap| &gap.reason));
        figure.ok_or(reason.map_or("the record does not hold it", String::as_str))
    }

    /// A parcel's figure, or the reason that it has none.
    pub fn of(self, parcel: &Parcel) -> Result<u64, &str> {
        let figure = match self {
            Self::Download => parcel.download_bytes.map(|bytes| bytes.0),
            Self::Installed => parcel.installed_bytes.map(|bytes| bytes.0),
            Self::Packages => parcel.packages.as_ref().map(|packages| packages.count),
            Self::Executables => parcel.executables.map(|executables| executables.count),
            Self::Hidden => parcel.hidden_bytes().map(|bytes| bytes.0),
            _ => None,
        };
        figure.ok_or_else(|| self.gap_in(parcel).map_or("the record does not hold it", |gap| &gap.reason))
    }

    /// The gap that says why a parcel lacks this figure.
    pub fn gap_in(self, parcel: &Parcel) -> Option<&Gap> {
        let field = match self {
            Self::Download => Field::DownloadBytes,
            Self::Installed | Self::Hidden => Field::InstalledBytes,
            Self::Packages => Field::Packages,
            Self::Executables => Field::Executables,
            _ => return None,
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
        Self::millis(start.median_ms, start.ci95_ms)
    }

    pub fn cost(cost: Cost) -> Self {
        Self::percent(cost.overhead_pct, Some(cost.ci95_pct))
    }

    pub fn millis(value: Millis, ci95: Option<[Millis; 2]>) -> Self {
        Self { value: value.0, ci95: ci95.map(|ends| ends.map(|end| end.0)) }
    }

    /// In milliseconds, as every time is.
    pub fn nanos(value: Nanos, ci95: [Nanos; 2]) -> Self {
        Self { value: value.0 / 1e6, ci95: Some(ci95.map(|end| end.0 / 1e6)) }
    }

    pub fn bytes(value: Bytes, ci95: Option<[Bytes; 2]>) -> Self {
        Self { value: value.0 as f64, ci95: ci95.map(|ends| ends.map(|end| end.0 as f64)) }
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
