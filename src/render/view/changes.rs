//! What `isoprof diff` says.

use super::{cell, distinct, fleet, grouped, unlike};
use crate::record::diff::{Change, Diff, PackageChange};
use crate::record::{CONTROL, Quantity, Reading};
use crate::render::document::{Depth, Headline, Row, Section, Table, Tone, fact, figures, row, words};
use crate::render::text::{clip, counted, join, list, list_some};
use crate::render::{Report, number};

fn is_timing(change: &Change) -> bool {
    Quantity::OF_FENCES.contains(&change.quantity)
}

fn timing_name(change: &Change) -> String {
    match &change.probe {
        Some(probe) => format!("{} on {probe}", change.subject),
        None if change.subject == CONTROL => "start of a plain process".to_owned(),
        None => format!("cold start of {}", change.subject),
    }
}

fn side(change: &Change, reading: Option<Reading>) -> String {
    reading.map_or("none".to_owned(), |reading| number::plain(reading.value, change.quantity.unit()))
}

fn growth(change: &Change) -> String {
    cell(change.growth, |growth| number::signed(growth.value, change.quantity.growth_unit()))
}

fn relative_growth(change: &Change) -> Option<String> {
    let (old, growth) = change.old.zip(change.growth)?;
    (old.value > 0.0 && growth.value != 0.0).then(|| number::percent(growth.value * 100.0 / old.value))
}

fn kind(package: &PackageChange) -> &'static str {
    match (&package.old_version, &package.new_version) {
        (None, _) => "added",
        (_, None) => "removed",
        _ => "changed",
    }
}

pub(super) fn headline(report: &Report, diff: &Diff) -> Headline {
    let mut headline = Headline::default();
    let (timings, weights): (Vec<_>, Vec<_>) = diff.changes.iter().partition(|change| is_timing(change));
    for (parcel, changes) in grouped(weights.into_iter().map(|change| (&change.subject, change))) {
        if changes.iter().all(|change| change.growth.is_none()) {
            let in_both = changes.iter().find(|change| change.old.is_some() && change.new.is_some());
            let text = match in_both.and_then(|change| change.reason.as_ref()) {
                Some(reason) => format!("{parcel}: {reason}"),
                None => format!("{parcel} is not weighed in both records"),
            };
            headline.limits.push(fact("Not compared", text));
            continue;
        }
        let sentences = if headline.answer.len() < 2 { &mut headline.answer } else { &mut headline.findings };
        sentences.push(parcel_sentence(diff, parcel, &changes));
    }
    let compared = timings.iter().filter(|change| change.moved.is_some()).count();
    let moved: Vec<_> = timings.iter().filter(|change| change.moved == Some(true)).collect();
    if !moved.is_empty() {
        headline.answer.push(format!(
            "{} of {} moved by more than their uncertainty.",
            moved.len(),
            counted(compared, "timing")
        ));
        let moves = moved.iter().map(|change| {
            format!("{} from {} to {}", timing_name(change), side(change, change.old), side(change, change.new))
        });
        headline.findings.push(format!("Moved: {}.", list_some(moves, 3)));
        headline.limits.push(fact(
            "Chance",
            "about 1 in 20 unchanged timings seems to move, and more on a machine whose load changed",
        ));
    } else if compared > 0 {
        headline.answer.push(format!("None of {} moved by more than its uncertainty.", counted(compared, "timing")));
    } else if !timings.is_empty() {
        headline.answer.push("No timing can be told to have moved or not.".to_owned());
    }
    if !diff.has_common_figure() {
        headline.answer.push("The records have no figure in common.".to_owned());
    }
    if headline.answer.is_empty() || !unlike::in_report(report).is_empty() {
        headline.answer.push("The parcels are not like for like.".to_owned());
    }
    headline.limits.extend(fleet::limit(report));
    headline
}

fn parcel_sentence(diff: &Diff, parcel: &str, changes: &[&Change]) -> String {
    let lists_packages = diff.packages.iter().any(|package| package.parcel == parcel);
    let is_told_by_list = |change: &Change| change.quantity == Quantity::Packages && lists_packages;
    let moved = changes.iter().filter(|change| change.moved == Some(true) && !is_told_by_list(change));
    let moved = moved.map(|change| {
        join(
            [
                Some(change.quantity.name().to_owned()),
                Some(growth(change)),
                relative_growth(change).map(|share| format!("({share})")),
            ],
            " ",
        )
    });
    let packages = ["added", "removed", "changed"].into_iter().filter_map(|wanted| {
        let count = diff.packages.iter().filter(|package| package.parcel == parcel && kind(package) == wanted).count();
        (count > 0).then(|| format!("{} {wanted}", counted(count, "package")))
    });
    match join([Some(list(moved)), Some(list(packages))], "; ").as_str() {
        "" => format!("{parcel}: no figure changed."),
        summary => format!("{parcel}: {summary}."),
    }
}

fn tone(change: &Change) -> Tone {
    match (change.moved, change.growth) {
        (Some(true), Some(growth)) if growth.value > 0.0 => Tone::Up,
        (Some(true), _) => Tone::Down,
        _ => Tone::Muted,
    }
}

fn change_row(name: String, change: &Change, last: Option<String>) -> Row {
    row([name, side(change, change.old), side(change, change.new), growth(change), last.unwrap_or_default()])
        .toned(tone(change))
}

fn change_section(title: &str, depth: Depth, last_column: &str, rows: impl Iterator<Item = Row>) -> Section {
    let columns = [words("")].into_iter().chain(["old", "new", "change", last_column].map(figures));
    Section { tables: vec![Table::new(columns, rows)], ..Section::new(title, depth) }
}

pub(super) fn sections(diff: &Diff) -> Vec<Section> {
    let has_figure = |change: &&Change| change.old.or(change.new).is_some();
    let weights = diff.changes.iter().filter(has_figure).filter(|change| !is_timing(change));
    let weights = weights.map(|change| {
        change_row(change.quantity.name().to_owned(), change, relative_growth(change)).under(&change.subject)
    });
    let timings = |moved| {
        diff.changes
            .iter()
            .filter(move |change| is_timing(change) && change.growth.is_some() && change.moved == moved)
            .map(|change| {
                let interval = change.growth.and_then(|growth| number::interval(growth, change.quantity.growth_unit()));
                change_row(timing_name(change), change, interval)
            })
    };
    vec![
        change_section("Parcels", Depth::Main, "", weights),
        change_section("Timings that moved", Depth::Main, "95% interval", timings(Some(true))),
        change_section("Timings without an interval", Depth::Main, "", timings(None)),
        change_section("Timings within their uncertainty", Depth::Appendix, "95% interval", timings(Some(false))),
        packages(diff),
        Section { notes: not_compared(diff), ..Section::new("Not compared", Depth::Main) },
    ]
}

fn packages(diff: &Diff) -> Section {
    let several = distinct(diff.packages.iter().map(|package| &package.parcel)).len() > 1;
    let groups = grouped(diff.packages.iter().map(|package| ((&package.parcel, kind(package)), package)));
    let rows = groups.into_iter().flat_map(|((parcel, kind), packages)| {
        packages.into_iter().map(move |package| {
            let [old, new] = [&package.old_version, &package.new_version]
                .map(|version| cell(version.as_ref(), |version| clip(version, 80)));
            let growth = cell(package.growth_bytes, |bytes| number::signed(bytes as f64, Quantity::Installed.unit()));
            row([clip(&package.name, 80), old, new, growth]).under(if several {
                format!("{kind} in {parcel}")
            } else {
                kind.to_owned()
            })
        })
    });
    let table = Table::new([words("package"), words("old"), words("new"), figures("installed")], rows);
    Section { tables: vec![table], ..Section::new("Packages", Depth::Main) }
}

fn not_compared(diff: &Diff) -> Vec<String> {
    let lacking = diff.changes.iter().filter(|change| change.growth.is_none()).filter_map(|change| {
        let name = if is_timing(change) {
            timing_name(change)
        } else {
            format!("{} of {}", change.quantity.name(), change.subject)
        };
        Some((change.reason.as_ref()?, name))
    });
    grouped(lacking).into_iter().map(|(reason, names)| format!("{}: {reason}.", list_some(names, 4))).collect()
}
