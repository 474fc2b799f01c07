//! Fields that were cut from a saved record, as when a baseline is slimmed with jq.
//!
//! The record's types fill a missing number with zero. A second, shallow reading shows which numbers were really
//! there, and whatever lacked one becomes unknown.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::fence::{FenceRun, Status};
use super::field::Field;
use super::gap::Gap;
use super::parcel::{Parcel, ParcelKind};
use super::run::Record;

const CUT: &str = "the record does not hold all of its figures";

/// The names of an object's fields.
type Fields = BTreeMap<String, IgnoredAny>;

/// The fields that one record has.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Presence {
    fence: Option<FencePresence>,
    parcels: Vec<ParcelPresence>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FencePresence {
    results: Vec<Fields>,
    cold_start: Vec<Fields>,
    fences: Vec<Fields>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ParcelPresence {
    kind: Option<IgnoredAny>,
    layers: Vec<Fields>,
    packages: Option<Fields>,
    executables: Option<Fields>,
    needed: Option<Fields>,
    used: Option<Fields>,
    unowned: Option<Fields>,
    live: Option<Fields>,
}

impl Presence {
    pub(super) fn mark_unknown(&self, record: &mut Record) {
        if let Some((presence, run)) = self.fence.as_ref().zip(record.fence.as_mut()) {
            presence.mark_unknown(run);
        }
        for (presence, parcel) in self.parcels.iter().zip(&mut record.parcels) {
            presence.mark_unknown(parcel);
        }
    }
}

impl FencePresence {
    fn mark_unknown(&self, run: &mut FenceRun) {
        for (fields, result) in self.results.iter().zip(&mut run.results) {
            if !fields.contains_key("status") && result.overhead_pct.is_some() {
                result.status = Status::Measured;
            }
        }
        // Only a fence that is known to be a default escapes the budgets when the machine lacks it.
        for (fields, shape) in self.fences.iter().zip(&mut run.fences) {
            shape.requested |= !fields.contains_key("requested");
        }
        for (fields, start) in self.cold_start.iter().zip(std::mem::take(&mut run.cold_start)) {
            if fields.contains_key("median_ms") {
                run.cold_start.push(start);
            } else {
                run.gaps.push(Gap::absent(Field::ColdStart, format!("the record holds no median for {}", start.fence)));
            }
        }
    }
}

impl ParcelPresence {
    fn mark_unknown(&self, parcel: &mut Parcel) {
        if self.kind.is_none() {
            parcel.kind = kind_by_prefix(&parcel.name);
        }
        if self.layers.iter().any(|fields| !fields.contains_key("download_bytes")) {
            parcel.layers.clear();
            parcel.gaps.push(Gap::absent(Field::Layers, CUT));
        }
        if lacks(&self.packages, &["count"]) {
            parcel.packages = None;
            parcel.gaps.push(Gap::absent(Field::Packages, CUT));
        }
        if lacks(&self.executables, &["count", "symlinks"]) {
            parcel.executables = None;
            parcel.gaps.push(Gap::absent(Field::Executables, CUT));
        }
        if lacks(&self.needed, &["files", "bytes"]) {
            parcel.needed = None;
            parcel.gaps.push(Gap::absent(Field::Needed, CUT));
        }
        if lacks(&self.used, &["files", "bytes"]) {
            parcel.used = None;
            parcel.gaps.push(Gap::absent(Field::Used, CUT));
        }
        if lacks(&self.unowned, &["files", "bytes"]) {
            parcel.unowned = None;
            parcel.gaps.push(Gap::absent(Field::Unowned, CUT));
        }
        let live_figures =
            ["install_ms", "download_bytes", "installed_bytes", "packages", "executables", "matches_prediction"];
        if lacks(&self.live, &live_figures) {
            parcel.live = None;
            parcel.gaps.push(Gap::absent(Field::Live, CUT));
        }
    }
}

/// The object is there, but without one of `names`.
fn lacks(object: &Option<Fields>, names: &[&str]) -> bool {
    object.as_ref().is_some_and(|fields| names.iter().any(|name| !fields.contains_key(*name)))
}

fn kind_by_prefix(name: &str) -> ParcelKind {
    match name.split_once(':') {
        Some((prefix, _)) if prefix.eq_ignore_ascii_case("pkg") => ParcelKind::Pkg,
        Some((prefix, _)) if prefix.eq_ignore_ascii_case("apt") => ParcelKind::Apt,
        Some((prefix, _)) if prefix.eq_ignore_ascii_case("apk") => ParcelKind::Apk,
        Some((prefix, _)) if prefix.eq_ignore_ascii_case("dir") => ParcelKind::Dir,
        Some((prefix, _)) if prefix.eq_ignore_ascii_case("rootfs") => ParcelKind::Rootfs,
        _ => ParcelKind::Image,
    }
}
