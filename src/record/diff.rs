//! What changed between two records.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::pairing::{ParcelPair, pair_parcels};
use super::{Bytes, Comparison, Gap, Package, Parcel, Quantity, Reading, Record, Status};

#[derive(Debug, Serialize)]
pub(crate) struct Diff {
    /// One of the two runs was interrupted.
    pub partial: bool,
    pub changes: Vec<Change>,
    pub packages: Vec<PackageChange>,
}

/// One figure, before and after.
#[derive(Debug, Serialize)]
pub(crate) struct Change {
    pub quantity: Quantity,
    /// A parcel or a fence.
    pub subject: String,
    pub probe: Option<String>,
    pub old: Option<Reading>,
    pub new: Option<Reading>,
    pub growth: Option<Reading>,
    /// It changed at all, or for a timing by more than its uncertainty. `None` when that cannot be told.
    pub moved: Option<bool>,
    /// Why it cannot be told.
    pub reason: Option<String>,
}

#[derive(Debug, Serialize)]
pub(crate) struct PackageChange {
    pub parcel: String,
    pub name: String,
    /// `None` for a package that was added.
    pub old_version: Option<String>,
    /// `None` for one that was removed.
    pub new_version: Option<String>,
    pub growth_bytes: Option<i128>,
}

/// One record's figure, or why it has none.
type Side<'a> = Result<Reading, &'a str>;

const MISSING: &str = "it is not there";

impl Diff {
    pub fn between(old: &Record, new: &Record) -> Self {
        let mut diff = Self { partial: old.partial || new.partial, changes: Vec::new(), packages: Vec::new() };
        for pair in pair_parcels(&old.parcels, &new.parcels) {
            diff.compare_parcels(&pair);
        }
        diff.compare_fences(old, new);
        diff
    }

    /// Unlike parcels count, since their figures still stand side by side.
    pub fn has_common_figure(&self) -> bool {
        let is_weight_in_both = |change: &Change| {
            Quantity::OF_PARCELS.contains(&change.quantity) && change.old.is_some() && change.new.is_some()
        };
        self.changes.iter().any(|change| change.growth.is_some() || is_weight_in_both(change))
    }

    fn compare_parcels(&mut self, pair: &ParcelPair) {
        let parcels: Vec<&Parcel> = pair.old.into_iter().chain(pair.new).collect();
        let mut names: Vec<&str> = parcels.iter().map(|parcel| parcel.name.as_str()).collect();
        names.dedup();
        let subject = names.join(" → ");

        let unlike = pair.why_unlike();
        let unlike_downloads = downloads_differ(&parcels).then_some("the downloads are not compressed alike");
        for quantity in Quantity::OF_PARCELS {
            let change = Change::new(quantity, &subject, weight(pair.old, quantity), weight(pair.new, quantity));
            let reason = if quantity == Quantity::Download { unlike.or(unlike_downloads) } else { unlike };
            self.changes.push(change.untold_if(reason));
        }
        if let Some((old, new)) = package_list(pair.old).zip(package_list(pair.new)) {
            self.packages.extend(package_changes(&subject, old, new));
        }
    }

    fn compare_fences(&mut self, old: &Record, new: &Record) {
        let results = paired(old.results(), new.results(), |result| (&result.fence, &result.probe));
        for ((fence, probe), sides) in results {
            let wanted = |result: &&Comparison| matches!(result.status, Status::Measured | Status::Failed);
            if sides.iter().flatten().any(wanted) {
                let [before, after] = sides.map(overhead);
                let change = Change::new(Quantity::Overhead, fence, before, after);
                self.changes
                    .push(Change { probe: Some(probe.clone()), ..change }.untold_if(different_work(old, new, probe)));
            }
        }
        for (fence, sides) in paired(old.cold_starts(), new.cold_starts(), |start| &start.fence) {
            let [before, after] = sides.map(|start| start.map(Reading::cold_start).ok_or(MISSING));
            self.changes.push(Change::new(Quantity::ColdStart, fence, before, after));
        }
    }
}

impl Change {
    fn new(quantity: Quantity, subject: &str, old: Side, new: Side) -> Self {
        let growth = old.ok().zip(new.ok()).map(|(old, new)| new.minus(old));
        let moved = match (old, new, growth) {
            (_, Err(reason), _) => Err(format!("in the new record, {reason}")),
            (Err(reason), _, _) => Err(format!("in the old record, {reason}")),
            (_, _, Some(Reading { ci95: Some([low, high]), .. })) => Ok(low > 0.0 || high < 0.0),
            _ if Quantity::OF_PARCELS.contains(&quantity) => Ok(old != new),
            _ => Err("without an interval on both sides, a change cannot be told from noise".to_owned()),
        };
        Self {
            quantity,
            subject: subject.to_owned(),
            probe: None,
            old: old.ok(),
            new: new.ok(),
            growth,
            moved: moved.as_ref().ok().copied(),
            reason: moved.err(),
        }
    }

    /// Keeps both figures and drops their difference, where there is a reason that it would mislead.
    fn untold_if(self, reason: Option<&str>) -> Self {
        match reason {
            Some(reason) => Self { growth: None, moved: None, reason: Some(reason.to_owned()), ..self },
            None => self,
        }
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

fn different_work(old: &Record, new: &Record, probe: &str) -> Option<&'static str> {
    let (old, new) = old.fence.as_ref().zip(new.fence.as_ref())?;
    if old.protocol != new.protocol {
        Some("the records use different protocols")
    } else if probe == "command" && (old.command.is_empty() || new.command.is_empty()) {
        Some("a record does not say which command it timed")
    } else {
        (probe == "command" && old.command != new.command).then_some("the records time different commands")
    }
}

/// They are not all compressed alike: wholly, partly or not at all.
pub(crate) fn downloads_differ(parcels: &[&Parcel]) -> bool {
    let downloaded = parcels.iter().filter(|parcel| parcel.download_bytes.is_some());
    BTreeSet::from_iter(downloaded.map(|parcel| Gap::compression(&parcel.gaps))).len() > 1
}

/// The items of both lists by key, in order of first appearance in the new one, then the old.
fn paired<'a, T, K: Ord + Copy>(old: &'a [T], new: &'a [T], key: impl Fn(&'a T) -> K) -> Vec<(K, [Option<&'a T>; 2])> {
    let mut pairs = Vec::new();
    let mut places = BTreeMap::new();
    for (side, items) in [(1, new), (0, old)] {
        for item in items {
            let place = *places.entry(key(item)).or_insert_with(|| {
                pairs.push((key(item), [None, None]));
                pairs.len() - 1
            });
            pairs[place].1[side] = Some(item);
        }
    }
    pairs
}

fn package_changes(parcel: &str, old: &[Package], new: &[Package]) -> Vec<PackageChange> {
    let mut by_name: BTreeMap<&str, [Vec<&Package>; 2]> = BTreeMap::new();
    for (side, packages) in [old, new].into_iter().enumerate() {
        for package in packages {
            by_name.entry(&package.name).or_default()[side].push(package);
        }
    }
    let changes = by_name.into_iter().filter_map(|(name, sides)| {
        let sides_lack_a_version = sides.iter().flatten().any(|package| package.version.is_empty());
        let several = sides.iter().any(|packages| packages.len() > 1);
        let [old_version, new_version] = sides.each_ref().map(|packages| versions(packages, several));
        let [old_size, new_size] = sides.map(|side| side.iter().map(|p| p.installed_bytes).sum::<Option<Bytes>>());
        let growth_bytes = old_size.zip(new_size).map(|(old, new)| i128::from(new.0) - i128::from(old.0));
        let (parcel, name) = (parcel.to_owned(), name.to_owned());
        let lacks_a_version = sides_lack_a_version && old_version.is_some() && new_version.is_some();
        (old_version != new_version && !lacks_a_version).then_some(PackageChange {
            parcel,
            name,
            old_version,
            new_version,
            growth_bytes,
        })
    });
    changes.collect()
}

/// One name can be installed in several versions or for several architectures.
fn versions(packages: &[&Package], with_arch: bool) -> Option<String> {
    let version = |package: &&Package| match &package.arch {
        Some(arch) if with_arch => format!("{} ({arch})", package.version),
        _ => package.version.clone(),
    };
    let versions: BTreeSet<_> = packages.iter().map(version).collect();
    (!versions.is_empty()).then(|| Vec::from_iter(versions).join(", "))
}
