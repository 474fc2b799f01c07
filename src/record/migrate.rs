//! Fills in the fields that an earlier isoprof did not write, from what it did write.
//!
//! The words here are those of the saved records. They stay as they are when isoprof's own wording changes.

use super::field::Field;
use super::gap::{Gap, GapCode, GapKind};
use super::parcel::Parcel;
use super::run::Record;

pub(super) fn fill_later_fields(record: &mut Record) {
    for parcel in &mut record.parcels {
        for gap in &mut parcel.gaps {
            gap.code = gap.code.or(code_by_words(gap));
        }
        if parcel.kind.is_install() {
            mark_requested(parcel);
        }
    }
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
