//! Where a parcel's bytes are: by directory, and by language package.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::collect::grouped;
use super::steps::LONGEST_PATH;
use crate::compare::{Outcome, Unit};
use crate::record::{Bytes, LanguagePackage, Parcel, SizeTree};
use crate::render::document::{Depth, Section, Table, cell, figures, row, words};
use crate::render::number;
use crate::render::report::{Report, Weighed};
use crate::render::text::{clip, clip_path, counted, list};
use crate::render::treemap::{Tile, Treemap};

const LARGEST: usize = 7;
const MOST_NAMED: usize = 3;
/// A path gets a tile of its own if it holds one part in this many.
const SLIGHTEST_TILE: u64 = 50;

/// For the headline of a parcel that stands alone.
pub(super) fn finding(parcel: &Parcel) -> Option<String> {
    let all = parcel.language_packages.as_ref().filter(|packages| packages.count > 0)?;
    let sized = by_size(parcel).into_iter().filter_map(|package| Some((package, package.installed_bytes?)));
    let named =
        sized.take(MOST_NAMED).map(|(package, size)| format!("{} {}", clip(&package.name, 40), number::bytes(size)));
    let largest = Some(list(named)).filter(|named| !named.is_empty());
    let largest = cell(largest, |named| format!(", led by {named}"));
    Some(format!("It also has {}{largest}.", counted(all.count, "language package")))
}

/// Where the bytes are, for each parcel that is over a budget of bytes. A diff names its causes anyway.
pub(super) fn over_budget(report: &Report) -> Vec<String> {
    let exceeded = report.checks.iter().filter(|check| check.outcome == Outcome::Exceeded && check.unit == Unit::Bytes);
    let subjects: BTreeSet<&str> = exceeded.map(|check| check.subject.as_str()).collect();
    let finding = |Weighed { name, record, parcel }: Weighed| {
        subjects.get(report.name(record, &parcel.name).as_str())?;
        let places = places(parcel.sizes.as_ref()?, parcel.installed_bytes?).filter(|places| !places.is_empty())?;
        let named = |tile: &Tile| format!("{} {}", clip_path(&tile.label, LONGEST_PATH), number::bytes(tile.bytes));
        Some(format!("The largest parts of {name} are {}.", list(places.iter().take(MOST_NAMED).map(named))))
    };
    report.weighed().into_iter().filter(|_| report.diff.is_none()).filter_map(finding).take(MOST_NAMED).collect()
}

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let weighed = report.weighed();
    let mut sections = Vec::new();
    for Weighed { name, record, parcel } in &weighed {
        sections.extend(picture(name, parcel));
        let packages = by_size(parcel);
        let depth = if weighed.len() == 1 && !record.is_timed() { Depth::Main } else { Depth::More };
        let by_ecosystem = grouped(packages.iter().map(|package| (package.ecosystem, ())));
        let counts = by_ecosystem
            .iter()
            .map(|(ecosystem, all)| format!("{} of {}", number::count(all.len() as u64), ecosystem.name()));
        let largest = package_table(&packages[..packages.len().min(LARGEST)], false);
        let notes = Vec::from_iter((!packages.is_empty()).then(|| format!("In all, {}.", list(counts))));
        sections.push(Section { notes, ..Section::of_table(format!("Language packages in {name}"), depth, largest) });
        let title = format!("All language packages of {name}");
        sections.push(Section::of_table(title, Depth::Appendix, package_table(&packages, true)));
    }
    sections
}

fn by_size(parcel: &Parcel) -> Vec<&LanguagePackage> {
    let mut packages: Vec<_> = parcel.language_packages.iter().flat_map(|packages| &packages.items).collect();
    packages.sort_by_key(|package| Reverse(package.installed_bytes));
    packages
}

fn package_table(packages: &[&LanguagePackage], with_places: bool) -> Table {
    let package_row = |package: &&LanguagePackage| {
        let places = [clip_path(&package.path, LONGEST_PATH), package.counted_in.clone().unwrap_or_default()];
        let version = clip(package.version.as_deref().unwrap_or_default(), 40);
        let cells = [
            clip(&package.name, LONGEST_PATH),
            version,
            package.ecosystem.name().to_owned(),
            cell(package.installed_bytes, number::bytes),
        ];
        row(cells.into_iter().chain(places.into_iter().filter(|_| with_places)))
    };
    let columns =
        [words("package"), words("version"), words("of"), figures("installed"), words("declared by"), words("part of")];
    Table::new(columns, packages.iter().map(package_row))
}

fn picture(name: &str, parcel: &Parcel) -> Option<Section> {
    let tree = parcel.sizes.as_ref()?;
    let total = *tree.paths.get(SizeTree::ROOT).filter(|total| total.0 > 0)?;
    let places = places(tree, total)?;
    let place_row = |(label, bytes): (String, Bytes)| {
        let cells = row([label, number::bytes(bytes), number::share(bytes, total).unwrap_or_default()]);
        cells.with_bar([bytes.0 as f64, 0.0], places[0].bytes.0 as f64)
    };
    let rows = places.iter().map(|tile| (clip_path(&tile.label, LONGEST_PATH), tile.bytes)).map(place_row);
    let table = Table::new([words("path"), figures("installed"), figures("share")], rows);
    let conditions = format!(
        "{name}: {} installed. A tile's area is its size, and neighbours in the tree share a colour.",
        number::bytes(total)
    );
    let treemap = Some(Treemap { conditions, tiles: places });
    Some(Section { treemap, ..Section::of_table(format!("Where the bytes of {name} are"), Depth::More, table) })
}

/// Paths that share no byte and add up to `total`, largest first.
fn places(tree: &SizeTree, total: Bytes) -> Option<Vec<Tile>> {
    let mut tiles = Vec::new();
    // For each directory, the bytes that its small paths handed up, and whether any path in it has a tile.
    let mut from_below: BTreeMap<&str, (u64, bool)> = BTreeMap::new();
    for (path, own_bytes) in tree.own_bytes()?.into_iter().rev() {
        let (handed_up, has_tiles) = from_below.remove(path).unwrap_or_default();
        let (bytes, parent) = (own_bytes + handed_up, SizeTree::parent(path));
        let is_tile = bytes > parent.map_or(0, |_| total.0 / SLIGHTEST_TILE);
        if is_tile {
            tiles.push(tile(path, Bytes(bytes), has_tiles));
        }
        if let Some(parent) = parent {
            let above = from_below.entry(parent).or_default();
            *above = (above.0 + if is_tile { 0 } else { bytes }, above.1 || has_tiles || is_tile);
        }
    }
    tiles.sort_by_key(|tile| Reverse(tile.bytes));
    Some(tiles)
}

fn tile(path: &str, bytes: Bytes, is_rest: bool) -> Tile {
    let name = path.strip_prefix(SizeTree::parent(path).unwrap_or_default()).unwrap_or(path);
    let [label, short_label] =
        [path, name].map(|text| if is_rest { format!("the rest of {text}") } else { text.to_owned() });
    // Most of a system is in `/usr`, so there the second name tells more.
    let family_depth = if path.starts_with("/usr/") { 3 } else { 2 };
    let family = path.split_inclusive('/').take(family_depth).collect();
    Tile { label, short_label, family, bytes }
}
