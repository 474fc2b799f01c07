//! Fills in the fields that an earlier isoprof did not write, from what it did write.
//!
//! The words here are those of the saved records. They stay as they are when isoprof's own wording changes.

use super::fence::{CONTROL, FenceShape, WRAPPER};
use super::field::Field;
use super::gap::{Gap, GapCode, GapKind};
use super::parcel::Parcel;
use super::run::Record;

pub(super) fn fill_later_fields(record: &mut Record) {
    for shape in record.fence.iter_mut().flat_map(|run| &mut run.fences) {
        if shape.parts.is_empty() {
            fill_parts(shape);
        }
    }
    for parcel in &mut record.parcels {
        for gap in &mut parcel.gaps {
            gap.code = gap.code.or(code_by_words(gap));
        }
        if parcel.kind.is_install() {
            mark_requested(parcel);
        }
    }
}

/// From the fence's name as it was typed.
fn fill_parts(shape: &mut FenceShape) {
    // Every fence that such a record can hold, outermost first, with its alias. New fences do not belong here.
    const CONTAINER_RUNTIMES: [&[&str]; 5] = [&["runc"], &["crun"], &["gvisor", "runsc"], &["podman"], &["docker"]];
    const OTHERS: [&[&str]; 8] = [
        &["bubblewrap", "bwrap"],
        &["jail"],
        &["capsicum"],
        &["cgroup"],
        &["namespaces"],
        &["overlayfs", "overlay"],
        &["landlock"],
        &["seccomp"],
    ];
    let typed = shape.fence.to_ascii_lowercase();
    let words: Vec<&str> = typed.split('+').map(str::trim).filter(|word| *word != CONTROL).collect();
    let named = |known: &[&[&'static str]]| -> Vec<&'static str> {
        let found = known.iter().filter(|names| names.iter().any(|name| words.contains(name)));
        found.map(|names| names[0]).collect()
    };
    // A wrapper could be named after an alias, and only a wrapper has this setting.
    let has_wrapper = shape.settings.contains_key("command");
    let runtimes = if has_wrapper { Vec::new() } else { named(&CONTAINER_RUNTIMES) };
    shape.container_runtime = !runtimes.is_empty();
    let mut parts = [runtimes, named(&OTHERS)].concat();
    if parts.len() < words.len() {
        parts.insert(0, WRAPPER);
    }
    if parts.is_empty() {
        parts.push(CONTROL);
    }
    shape.parts = parts.into_iter().map(str::to_owned).collect();
}

/// The parcel's name asks for packages by name, by origin, or by name and version.
fn mark_requested(parcel: &mut Parcel) {
    let words: Vec<&str> = parcel.name.split([':', ',', '/', ' ']).skip(1).collect();
    for package in parcel.packages.iter_mut().flat_map(|packages| &mut packages.items) {
        let with_version = format!("{}-{}", package.name, package.version);
        let is_named = words.iter().any(|word| word.eq_ignore_ascii_case(&package.name) || *word == with_version);
        package.requested.get_or_insert(is_named);
    }
}

fn code_by_words(gap: &Gap) -> Option<GapCode> {
    if gap.kind != GapKind::Note {
        return None;
    }
    if gap.concerns(Field::Needed) && gap.reason.starts_with("a lower bound: it cannot see dlopen") {
        return Some(GapCode::LowerBound);
    }
    if gap.concerns(Field::DownloadBytes) && gap.reason.contains("saved uncompressed") {
        let is_partly = gap.reason.contains("and the rest compressed");
        return Some(if is_partly { GapCode::PartlyUncompressed } else { GapCode::Uncompressed });
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_shape_that_was_saved_without_parts_gets_them_from_its_name() {
        let saved = json!({ "schema": 1, "host": {}, "fence": { "fences": [
            { "fence": "control" },
            { "fence": "Seccomp + RUNSC" },
            { "fence": "capsicum+Jail" },
            { "fence": "overlay+box" },
            { "fence": "runsc", "settings": { "command": "runsc do" } },
            { "fence": "docker", "parts": ["kept"] },
        ]}});
        let mut record: Record = serde_json::from_value(saved).unwrap();
        fill_later_fields(&mut record);
        let parts: Vec<_> = record.shapes().iter().map(|shape| shape.parts.join(" ")).collect();
        assert_eq!(parts, ["control", "gvisor seccomp", "jail capsicum", "wrapper overlayfs", "wrapper", "kept"]);
        let runtimes: Vec<_> = record.shapes().iter().map(|shape| shape.container_runtime).collect();
        assert_eq!(runtimes, [false, true, false, false, false, false]);
    }
}
