//! What changed between two records.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::growth::Growth;
use super::name::short_names;
use super::packages::{PackageChange, package_changes};
use super::pairing::{ParcelPair, pair_parcels};
use super::quantity::{Quantity, Reading};
use super::services::{pair_services, why_loads_differ, why_rates_differ};
use crate::record::{CONTROL, Comparison, Package, Parcel, Record, Service, ServiceResult, Status};

#[derive(Debug, Serialize)]
pub(crate) struct Diff {
    /// One of the two runs was interrupted.
    pub partial: bool,
    pub changes: Vec<Change>,
    pub packages: Vec<PackageChange>,
    /// Why each pair of like parcels changed in size.
    pub growth: Vec<Growth>,
    /// What a report calls each pair of parcels, by its subject.
    #[serde(skip)]
    short_subjects: BTreeMap<String, String>,
}

/// One figure, before and after.
#[derive(Debug, Serialize)]
pub(crate) struct Change {
    pub quantity: Quantity,
    /// A parcel or a fence.
    pub subject: String,
    pub probe: Option<String>,
    /// The service whose figure it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<String>,
    pub old: Option<Reading>,
    pub new: Option<Reading>,
    pub growth: Option<Reading>,
    /// It changed at all, or for a timing by more than its uncertainty. `None` when that cannot be told.
    pub moved: Option<bool>,
    /// Why it cannot be told.
    pub reason: Option<String>,
}

/// One record's figure, or why it has none.
type Side<'a> = Result<Reading, &'a str>;

const MISSING: &str = "it is not there";

impl Diff {
    pub fn between(old: &Record, new: &Record) -> Self {
        let partial = old.partial || new.partial;
        let mut diff = Self {
            partial,
            changes: Vec::new(),
            packages: Vec::new(),
            growth: Vec::new(),
            short_subjects: BTreeMap::new(),
        };
        let parcels = old.parcels.iter().chain(&new.parcels);
        let short_name = parcels.clone().map(|parcel| parcel.name.as_str()).zip(short_names(parcels)).collect();
        for pair in pair_parcels(&old.parcels, &new.parcels) {
            diff.compare_parcels(&pair, &short_name);
        }
        diff.compare_overheads(old, new);
        diff.compare_cold_starts(old, new);
        for (old, new) in pair_services(&old.services, &new.services) {
            diff.compare_services(old, new);
        }
        diff
    }

    /// The subject of a change, without its paths.
    pub fn short<'a>(&'a self, subject: &'a str) -> &'a str {
        self.short_subjects.get(subject).map_or(subject, String::as_str)
    }

    /// Unlike parcels count, since their figures still stand side by side.
    pub fn has_common_figure(&self) -> bool {
        let is_weight_in_both = |change: &Change| !change.quantity.is_timing() && change.is_in_both();
        self.changes.iter().any(|change| change.growth.is_some() || is_weight_in_both(change))
    }

    fn compare_parcels(&mut self, pair: &ParcelPair, short_name: &BTreeMap<&str, String>) {
        let parcels: Vec<&Parcel> = pair.old.into_iter().chain(pair.new).collect();
        let mut names: Vec<&str> = parcels.iter().map(|parcel| parcel.name.as_str()).collect();
        names.dedup();
        let subject = names.join(" → ");
        let mut short: Vec<&str> = names.iter().map(|name| short_name[name].as_str()).collect();
        short.dedup();
        self.short_subjects.insert(subject.clone(), short.join(" → "));

        let unlike = pair.why_unlike();
        let unlike_downloads = downloads_differ(&parcels).then_some("the downloads are not compressed alike");
        for quantity in Quantity::OF_PARCELS.into_iter().chain([Quantity::Hidden]) {
            let change = Change::new(quantity, &subject, weight(pair.old, quantity), weight(pair.new, quantity));
            let reason = if quantity == Quantity::Download { unlike.or(unlike_downloads) } else { unlike };
            self.changes.push(change.withheld_if(reason));
        }
        if let (Some(old), Some(new)) = (package_list(pair.old), package_list(pair.new)) {
            self.packages.extend(package_changes(&subject, old, new));
        }
        if let (Some(old), Some(new), None) = (pair.old, pair.new, unlike)
            && old.is_weighed()
            && new.is_weighed()
        {
            self.growth.push(Growth::between(&subject, old, new, unlike_downloads.is_none()));
        }
    }

    fn compare_overheads(&mut self, old: &Record, new: &Record) {
        let was_tried = |result: &&Comparison| matches!(result.status, Status::Measured | Status::Failed);
        for pair in pair_by_key(old.results(), new.results(), |result| (&result.fence, &result.probe)) {
            let Some(result) = pair.new.into_iter().chain(pair.old).find(was_tried) else { continue };
            let mut change = Change::new(Quantity::Overhead, &result.fence, overhead(pair.old), overhead(pair.new));
            change.probe = Some(result.probe.clone());
            self.changes.push(change.withheld_if(why_work_differs(old, new, result)));
        }
    }

    fn compare_cold_starts(&mut self, old: &Record, new: &Record) {
        let slowdown = slowdown_of_the_machine(old, new);
        for pair in pair_by_key(old.cold_starts(), new.cold_starts(), |start| &start.fence) {
            let before = pair.old.map(Reading::cold_start).ok_or(MISSING);
            let after = pair.new.map(Reading::cold_start).ok_or(MISSING);
            let change = Change::new(Quantity::ColdStart, pair.key, before, after).allowing_for(slowdown);
            self.changes.push(change.withheld_if(why_baselines_differ(old, new)));
        }
    }

    fn compare_services<'a>(&mut self, old: Option<&'a Service>, new: Option<&'a Service>) {
        let results = |service: Option<&'a Service>| service.map_or(&[][..], |service| &service.results);
        for pair in pair_by_key(results(old), results(new), |result| &result.fence) {
            for quantity in Quantity::OF_SERVICES {
                let figure = |result: Option<&'a ServiceResult>| quantity.of_a_service(result.ok_or(MISSING)?);
                let (before, after) = (figure(pair.old), figure(pair.new));
                if before.is_err() && after.is_err() {
                    continue;
                }
                let mut change = Change::new(quantity, pair.key, before, after);
                change.service = new.or(old).map(|service| service.name().to_owned());
                let unlike_loads = old.zip(new).and_then(|(old, new)| why_loads_differ(old, new, quantity));
                let unlike_rates = pair.old.zip(pair.new).and_then(|(old, new)| why_rates_differ(old, new, quantity));
                self.changes.push(change.withheld_if(unlike_loads.or(unlike_rates)));
            }
        }
    }
}

impl Change {
    fn new(quantity: Quantity, subject: &str, old: Side, new: Side) -> Self {
        let moved = has_moved(quantity, old, new);
        let (old, new) = (old.ok(), new.ok());
        Self {
            quantity,
            subject: subject.to_owned(),
            probe: None,
            service: None,
            old,
            new,
            growth: new.zip(old).map(|(new, old)| new.minus(old)),
            moved: moved.as_ref().ok().copied(),
            reason: moved.err(),
        }
    }

    pub fn is_in_both(&self) -> bool {
        self.old.is_some() && self.new.is_some()
    }

    pub fn is_control(&self) -> bool {
        self.quantity.is_timing() && self.subject == CONTROL
    }

    /// Widens the growth's interval to take in what would be left of it on a machine that had kept its speed.
    fn allowing_for(self, slowdown: f64) -> Self {
        let (Some(old), Some(Reading { value, ci95: Some([low, high]) })) = (self.old, self.growth) else {
            return self;
        };
        let due_to_the_machine = old.value * slowdown;
        let (low, high) = (low.min(low - due_to_the_machine), high.max(high - due_to_the_machine));
        Self { growth: Some(Reading { value, ci95: Some([low, high]) }), moved: Some(low > 0.0 || high < 0.0), ..self }
    }

    /// Keeps both figures and drops their difference, where there is a reason that it would mislead.
    fn withheld_if(self, reason: Option<&str>) -> Self {
        match reason {
            Some(reason) => Self { growth: None, moved: None, reason: Some(reason.to_owned()), ..self },
            None => self,
        }
    }
}

fn has_moved(quantity: Quantity, old: Side, new: Side) -> Result<bool, String> {
    let new = new.map_err(|reason| format!("in the new record, {reason}"))?;
    let old = old.map_err(|reason| format!("in the old record, {reason}"))?;
    if !quantity.is_timing() {
        return Ok(old != new);
    }
    match new.minus(old).ci95 {
        Some([low, high]) => Ok(low > 0.0 || high < 0.0),
        None => Err("without an interval on both sides, a change cannot be told from noise".to_owned()),
    }
}

fn weight(parcel: Option<&Parcel>, quantity: Quantity) -> Side<'_> {
    let figure = quantity.of(parcel.ok_or(MISSING)?)?;
    Ok(Reading::exact(figure as f64))
}

fn package_list(parcel: Option<&Parcel>) -> Option<&[Package]> {
    parcel?.packages.as_ref()?.whole_list()
}

fn overhead(result: Option<&Comparison>) -> Side<'_> {
    let result = result.ok_or(MISSING)?;
    Reading::overhead(result).ok_or(result.reason.as_deref().unwrap_or(MISSING))
}

/// The share by which a start on the bare host grew. A cold start is not paired, so it follows the machine's speed.
fn slowdown_of_the_machine(old: &Record, new: &Record) -> f64 {
    let on_the_host = |record: &Record| {
        let run = record.fence.as_ref().filter(|run| run.baseline.is_none())?;
        let control = run.cold_start.iter().find(|start| start.fence == CONTROL)?;
        Some(control.median_ms.0).filter(|&millis| millis > 0.0)
    };
    on_the_host(old).zip(on_the_host(new)).map_or(0.0, |(old, new)| new / old - 1.0)
}

fn why_baselines_differ(old: &Record, new: &Record) -> Option<&'static str> {
    let (old, new) = old.fence.as_ref().zip(new.fence.as_ref())?;
    (old.baseline != new.baseline).then_some("the records have different baselines")
}

fn why_work_differs(old: &Record, new: &Record, result: &Comparison) -> Option<&'static str> {
    if let Some(reason) = why_baselines_differ(old, new) {
        return Some(reason);
    }
    let (old, new) = old.fence.as_ref().zip(new.fence.as_ref())?;
    if old.protocol != new.protocol {
        return Some("the records use different protocols");
    }
    if !result.is_command() {
        return None;
    }
    if old.command.is_empty() || new.command.is_empty() {
        return Some("a record does not say which command it timed");
    }
    if old.prepare != new.prepare {
        return Some("the records prepare the command differently");
    }
    if old.input != new.input {
        return Some("the records give the command different inputs");
    }
    (old.command != new.command).then_some("the records time different commands")
}

/// They are not all compressed alike: wholly, partly or not at all.
pub(crate) fn downloads_differ(parcels: &[&Parcel]) -> bool {
    let downloaded = parcels.iter().filter(|parcel| parcel.download_bytes.is_some());
    let compressions: BTreeSet<_> = downloaded.map(|parcel| parcel.lack_of_compression()).collect();
    compressions.len() > 1
}

struct KeyedPair<'a, K, T> {
    key: K,
    old: Option<&'a T>,
    new: Option<&'a T>,
}

/// The items of both lists by key, in order of first appearance in the new one, then the old.
fn pair_by_key<'a, T, K: Ord + Copy>(old: &'a [T], new: &'a [T], key: fn(&'a T) -> K) -> Vec<KeyedPair<'a, K, T>> {
    let mut pairs = Vec::new();
    let mut places = BTreeMap::new();
    for item in new.iter().chain(old) {
        places.entry(key(item)).or_insert_with(|| {
            pairs.push(KeyedPair { key: key(item), old: None, new: None });
            pairs.len() - 1
        });
    }
    for item in old {
        pairs[places[&key(item)]].old = Some(item);
    }
    for item in new {
        pairs[places[&key(item)]].new = Some(item);
    }
    pairs
}
