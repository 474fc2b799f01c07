//! Which services of two records are set side by side, and which of their figures are alike enough to subtract.

use super::quantity::Quantity;
use crate::record::{Service, ServiceResult};

/// Two runs that choose their own rates seldom choose quite the same.
const LIKE_RATES: f64 = 1.25;

/// By name, or else by what they run, as two versions of an image do.
pub(super) fn pair_services<'a>(
    old: &'a [Service],
    new: &'a [Service],
) -> Vec<(Option<&'a Service>, Option<&'a Service>)> {
    let mut pairs: Vec<_> = new.iter().map(|service| (None, Some(service))).collect();
    let mut unpaired = Vec::from_iter(old);
    let tests: [fn(&Service, &Service) -> bool; 2] = [
        |old, new| old.name() == new.name(),
        |old, new| old.parcel.is_some() == new.parcel.is_some() && old.command == new.command,
    ];
    for is_the_same in tests {
        for (before, after) in pairs.iter_mut().filter(|(before, _)| before.is_none()) {
            let place = unpaired.iter().position(|old| after.is_some_and(|new| is_the_same(old, new)));
            *before = place.map(|place| unpaired.remove(place));
        }
    }
    pairs.extend(unpaired.into_iter().map(|service| (Some(service), None)));
    pairs
}

pub(super) fn why_loads_differ(old: &Service, new: &Service, quantity: Quantity) -> Option<&'static str> {
    if quantity.is_overhead() && old.baseline != new.baseline {
        return Some("the records have different baselines");
    }
    let is_alike = (&old.load, &old.load_command, old.keepalive, old.connections)
        == (&new.load, &new.load_command, new.keepalive, new.connections);
    (!is_alike).then_some("the records put different loads on the service")
}

pub(super) fn why_rates_differ(old: &ServiceResult, new: &ServiceResult, quantity: Quantity) -> Option<&'static str> {
    let ratio = new.tail?.rate_rps / old.tail?.rate_rps;
    let is_alike = (1.0 / LIKE_RATES..=LIKE_RATES).contains(&ratio);
    (quantity == Quantity::P99 && !is_alike).then_some("the tails were taken at different rates; fix one with --rate")
}
