//! What a parcel could do without: clutter, hidden files and copies.

use super::steps::{self, LONGEST_PATH};
use crate::record::{Advice, Bytes, Duplicate, Fate, HiddenFile, Layer, Parcel, Place};
use crate::render::document::{Depth, Fact, Section, Table, cell, fact, figures, row, words};
use crate::render::number;
use crate::render::report::{Report, Weighed};
use crate::render::text::{clip_path, counted, join, list};

const MOST_ROWS: usize = 5;
const MOST_NAMED: usize = 3;
/// Less than one part in this many of a parcel is left to the details.
const SLIGHTEST_SHARE: u64 = 100;

fn matters(bytes: Bytes, parcel: &Parcel) -> bool {
    bytes.0 > 0 && bytes.0 >= parcel.installed_bytes.unwrap_or_default().0 / SLIGHTEST_SHARE
}

fn notable_advice(parcel: &Parcel) -> impl Iterator<Item = &Advice> {
    parcel.advice.iter().flatten().filter(|advice| matters(advice.bytes, parcel))
}

/// For the headline of a parcel that stands alone.
pub(super) fn findings(parcel: &Parcel) -> Vec<String> {
    let mut findings = Vec::new();
    let advice = notable_advice(parcel).take(MOST_NAMED);
    let savings = list(advice.map(|advice| format!("{} {}", advice.name, number::bytes(advice.bytes))));
    if !savings.is_empty() {
        findings.push(format!("It could leave out: {savings}."));
    }
    let hidden = parcel.hidden.iter().flat_map(|hidden| &hidden.largest).next();
    if let Some(file) = hidden.filter(|file| matters(file.bytes, parcel)) {
        findings.push(format!("Hidden, and still downloaded: {}.", story(file)));
    }
    findings
}

pub(super) fn story(file: &HiddenFile) -> String {
    let (path, size) = (clip_path(&file.path, LONGEST_PATH), number::bytes(file.bytes));
    format!("{path} ({size}), added by layer {} and {} by layer {}", file.added_by, verb(file.fate), file.hidden_by)
}

fn verb(fate: Fate) -> &'static str {
    match fate {
        Fate::Deleted => "deleted",
        Fate::Replaced => "replaced",
        Fate::Rewritten => "stored again",
    }
}

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let weighed = report.weighed();
    let mut sections = Vec::new();
    for Weighed { name, record, parcel } in &weighed {
        let is_alone = weighed.len() == 1 && !record.is_timed();
        let depth = |bytes: Bytes| if is_alone && matters(bytes, parcel) { Depth::Main } else { Depth::More };
        let advice = parcel.advice.as_deref().unwrap_or_default();
        let largest = advice.first().map_or(Bytes(0), |advice| advice.bytes);
        sections.push(advice_section(format!("What {name} could leave out"), depth(largest), advice.iter(), parcel));
        if let Some(hidden) = parcel.hidden.as_ref().filter(|hidden| hidden.bytes.0 > 0) {
            let table = hidden_table(&hidden.largest[..hidden.largest.len().min(MOST_ROWS)], &parcel.layers);
            let total = format!("In all, {} in {}.", number::bytes(hidden.bytes), counted(hidden.files, "file"));
            let notes =
                vec![format!("{total} Delete or change a file in the step that adds it, or it is downloaded anyway.")];
            sections
                .push(Section { notes, ..Section::of_table(format!("Hidden in {name}"), depth(hidden.bytes), table) });
        }
        if let Some(duplicates) = parcel.duplicates.as_ref().filter(|duplicates| duplicates.bytes.0 > 0) {
            let table = duplicate_table(&duplicates.largest[..duplicates.largest.len().min(MOST_ROWS)], &parcel.layers);
            let total =
                format!("In all, {} in {}.", number::bytes(duplicates.bytes), counted(duplicates.files, "spare file"));
            let notes = vec![format!("{total} A link in place of a copy saves its bytes.")];
            // Most systems have a few copies of their own, which the author of an image cannot help.
            let depth = depth(Bytes(duplicates.bytes.0 / 5));
            sections.push(Section { notes, ..Section::of_table(format!("Copies in {name}"), depth, table) });
        }
    }
    sections
}

/// The advice for the newer parcels of a diff.
pub(super) fn advice_after_change(report: &Report) -> Vec<Section> {
    let newer = report.records.last().map(Report::of_one).map_or(Vec::new(), |report| report.weighed());
    let section = |Weighed { name, parcel, .. }| {
        advice_section(format!("What {name} could leave out"), Depth::Main, notable_advice(parcel), parcel)
    };
    newer.into_iter().map(section).collect()
}

fn advice_section<'a>(
    title: String,
    depth: Depth,
    advice: impl Iterator<Item = &'a Advice>,
    parcel: &Parcel,
) -> Section {
    let describe = |advice: &Advice| -> Fact {
        let places = list(advice.places.iter().take(MOST_NAMED).map(|place| clip_path(place, LONGEST_PATH)));
        let extent = if advice.places.len() > MOST_NAMED { ", the most in" } else { " in" };
        let places = (!places.is_empty()).then(|| format!("{extent} {places}"));
        let step = cell(advice.added_by, |place| format!(" (chiefly {})", steps::named(place, &parcel.layers)));
        fact(
            &advice.name,
            format!("{}{step}. {}", join([Some(number::bytes(advice.bytes)), places], ""), advice.change),
        )
    };
    Section { facts: advice.map(describe).collect(), ..Section::new(title, depth) }
}

pub(super) fn hidden_table(files: &[HiddenFile], layers: &[Layer]) -> Table {
    let file_row = |file: &HiddenFile| {
        let (added, hidden) = (steps::named(file.added_by, layers), steps::named(file.hidden_by, layers));
        let cells = row([clip_path(&file.path, LONGEST_PATH), number::bytes(file.bytes)]);
        cells.under(format!("Added by {added}; {} by {hidden}", verb(file.fate)))
    };
    Table::new([words("file"), figures("size")], files.iter().map(file_row))
}

fn duplicate_table(duplicates: &[Duplicate], layers: &[Layer]) -> Table {
    let mut rows = Vec::new();
    for duplicate in duplicates {
        let heading = format!("{} copies of {}", number::count(duplicate.copies), number::bytes(duplicate.bytes));
        let place_row = |place: &Place| {
            row([clip_path(&place.path, LONGEST_PATH), cell(place.added_by, |place| steps::named(place, layers))])
        };
        rows.extend(duplicate.places.iter().take(MOST_NAMED).map(|place| place_row(place).under(&heading)));
    }
    Table::new([words("file"), words("added by")], rows)
}
