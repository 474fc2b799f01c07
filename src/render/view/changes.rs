//! What `isoprof diff` says.

use super::collect::{distinct, grouped};
use super::{fleet, growth, unlike, waste};
use crate::compare::{Change, Diff, PackageChange, Quantity, Reading, Unit};
use crate::render::document::{Depth, Headline, Row, Section, Table, Tone, cell, fact, figures, row, words};
use crate::render::number;
use crate::render::report::Report;
use crate::render::text::{clip, counted, join, list, list_some};

/// Further parcels go among the findings.
const MOST_ANSWERS: usize = 2;
const LONGEST_NAME: usize = 80;

pub(super) fn headline(report: &Report, diff: &Diff) -> Headline {
    let mut headline = Headline::default();
    add_parcels(diff, &mut headline);
    add_timings(diff, &mut headline);
    if !diff.has_common_figure() {
        headline.answer.push("The records have no figure in common.".to_owned());
    }
    if headline.answer.is_empty() || !unlike::in_report(report).is_empty() {
        headline.answer.push("The parcels are not like for like.".to_owned());
    }
    headline.limits.extend(fleet::limit(report));
    headline
}

fn add_parcels(diff: &Diff, headline: &mut Headline) {
    let weights = diff.changes.iter().filter(|change| !change.quantity.is_timing());
    let mut answered = 0;
    for (parcel, changes) in grouped(weights.map(|change| (diff.short(&change.subject), change))) {
        if changes.iter().all(|change| change.growth.is_none()) {
            headline.limits.push(fact("Not compared", why_not_compared(parcel, &changes)));
            continue;
        }
        let sentences = if answered < MOST_ANSWERS { &mut headline.answer } else { &mut headline.findings };
        sentences.push(parcel_sentence(diff, parcel, &changes));
        let why = diff.growth.iter().find(|growth| growth.parcel == changes[0].subject);
        sentences.extend(why.into_iter().flat_map(|why| growth::causes(diff, why)));
        answered += 1;
    }
}

fn why_not_compared(parcel: &str, changes: &[&Change]) -> String {
    let in_both = changes.iter().find(|change| change.is_in_both());
    match in_both.and_then(|change| change.reason.as_ref()) {
        Some(reason) => format!("{parcel}: {reason}"),
        None => format!("{parcel} is not weighed in both records"),
    }
}

fn parcel_sentence(diff: &Diff, parcel: &str, changes: &[&Change]) -> String {
    let packages: Vec<&PackageChange> =
        diff.packages.iter().filter(|package| diff.short(&package.parcel) == parcel).collect();
    let mut growths = Vec::new();
    for change in changes.iter().filter(|change| change.moved == Some(true)) {
        if change.quantity == Quantity::Packages && !packages.is_empty() {
            continue;
        }
        let share = cell(relative_growth(change), |share| format!(" ({share})"));
        growths.push(format!("{} {}{share}", change.quantity.name(), growth(change)));
    }
    let mut counts = Vec::new();
    for fate in [Fate::Added, Fate::Removed, Fate::Changed] {
        let count = packages.iter().filter(|package| Fate::of(package) == fate).count();
        if count > 0 {
            counts.push(format!("{} {}", counted(count, "package"), fate.name()));
        }
    }
    let summary = join([Some(list(growths)), Some(list(counts))], "; ");
    if summary.is_empty() { format!("{parcel}: no figure changed.") } else { format!("{parcel}: {summary}.") }
}

fn add_timings(diff: &Diff, headline: &mut Headline) {
    let timings: Vec<&Change> = diff.changes.iter().filter(|change| change.quantity.is_timing()).collect();
    let compared_count = timings.iter().filter(|change| change.moved.is_some()).count();
    let compared = counted(compared_count, "timing");
    let moved = timings.iter().filter(|change| change.moved == Some(true));
    let moves: Vec<String> = moved.map(|change| move_in_words(change)).collect();
    if !moves.is_empty() {
        headline.answer.push(format!("{} of {compared} moved by more than their uncertainty.", moves.len()));
        headline.findings.push(format!("Moved: {}.", list_some(moves, 3)));
        let chance = "about 1 in 20 unchanged timings seems to move, and more on a machine whose load changed";
        headline.limits.push(fact("Chance", chance));
    } else if compared_count > 0 {
        headline.answer.push(format!("None of {compared} moved by more than its uncertainty."));
    } else if !timings.is_empty() {
        headline.answer.push("No timing can be told to have moved or not.".to_owned());
    }
}

fn move_in_words(change: &Change) -> String {
    format!("{} from {} to {}", timing_name(change), side(change, change.old), side(change, change.new))
}

pub(super) fn sections(report: &Report, diff: &Diff) -> Vec<Section> {
    let mut sections = vec![change_section("Parcels", Depth::Main, "", weight_rows(diff))];
    sections.extend(growth::sections(diff));
    sections.extend(waste::advice_after_change(report));
    sections.extend([
        change_section("Timings that moved", Depth::Main, "95% interval", timing_rows(diff, Some(true))),
        change_section("Timings without an interval", Depth::Main, "", timing_rows(diff, None)),
        change_section(
            "Timings within their uncertainty",
            Depth::Appendix,
            "95% interval",
            timing_rows(diff, Some(false)),
        ),
        package_section(diff),
        Section {
            notes: [not_compared(diff), growth::gaps(diff)].concat(),
            ..Section::new("Not compared", Depth::Main)
        },
    ]);
    sections
}

fn change_section(title: &str, depth: Depth, last_column: &str, rows: Vec<Row>) -> Section {
    let columns = [words(""), figures("old"), figures("new"), figures("change"), figures(last_column)];
    Section::of_table(title, depth, Table::new(columns, rows))
}

fn weight_rows(diff: &Diff) -> Vec<Row> {
    let mut rows = Vec::new();
    for change in diff.changes.iter().filter(|change| !change.quantity.is_timing()) {
        if (change.old.is_some() || change.new.is_some()) && !hides_nothing(change) {
            let name = change.quantity.name().to_owned();
            rows.push(change_row(name, change, relative_growth(change)).under(diff.short(&change.subject)));
        }
    }
    rows
}

/// Most parcels hide nothing, and that goes without saying.
fn hides_nothing(change: &Change) -> bool {
    change.quantity == Quantity::Hidden && change.old.iter().chain(&change.new).all(|hidden| hidden.value == 0.0)
}

fn timing_rows(diff: &Diff, moved: Option<bool>) -> Vec<Row> {
    let mut rows = Vec::new();
    for change in diff.changes.iter().filter(|change| change.quantity.is_timing() && change.moved == moved) {
        let Some(growth) = change.growth else { continue };
        let interval = number::interval(growth, change.quantity.growth_unit());
        rows.push(change_row(timing_name(change), change, interval));
    }
    rows
}

fn change_row(name: String, change: &Change, last: Option<String>) -> Row {
    let tone = match (change.moved, change.growth) {
        (Some(true), Some(growth)) if growth.value > 0.0 => Tone::Up,
        (Some(true), _) => Tone::Down,
        _ => Tone::Muted,
    };
    let (old, new) = (side(change, change.old), side(change, change.new));
    row([name, old, new, growth(change), last.unwrap_or_default()]).toned(tone)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Added,
    Removed,
    Changed,
}

impl Fate {
    fn of(package: &PackageChange) -> Self {
        match (&package.old_version, &package.new_version) {
            (None, _) => Self::Added,
            (_, None) => Self::Removed,
            _ => Self::Changed,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Changed => "changed",
        }
    }
}

fn package_section(diff: &Diff) -> Section {
    let has_several_parcels = distinct(diff.packages.iter().map(|package| &package.parcel)).len() > 1;
    let groups =
        grouped(diff.packages.iter().map(|package| ((diff.short(&package.parcel), Fate::of(package)), package)));
    let mut rows = Vec::new();
    for ((parcel, fate), packages) in groups {
        let heading = if has_several_parcels { format!("{} in {parcel}", fate.name()) } else { fate.name().to_owned() };
        rows.extend(packages.into_iter().map(|package| package_row(package).under(&heading)));
    }
    let table = Table::new([words("package"), words("old"), words("new"), figures("installed")], rows);
    Section::of_table("Packages", Depth::Main, table)
}

fn package_row(package: &PackageChange) -> Row {
    let version = |version: &Option<String>| cell(version.as_ref(), |version| clip(version, LONGEST_NAME));
    let growth = cell(package.growth_bytes, |bytes| number::signed(bytes as f64, Unit::Bytes));
    row([clip(&package.name, LONGEST_NAME), version(&package.old_version), version(&package.new_version), growth])
}

fn not_compared(diff: &Diff) -> Vec<String> {
    let mut lacking = Vec::new();
    for change in diff.changes.iter().filter(|change| change.growth.is_none() && !hides_nothing(change)) {
        let Some(reason) = &change.reason else { continue };
        let name = if change.quantity.is_timing() {
            timing_name(change)
        } else {
            format!("{} of {}", change.quantity.name(), diff.short(&change.subject))
        };
        lacking.push((reason, name));
    }
    grouped(lacking).into_iter().map(|(reason, names)| format!("{}: {reason}.", list_some(names, 4))).collect()
}

fn timing_name(change: &Change) -> String {
    if let Some(service) = &change.service {
        return format!("{} of {} in {}", change.quantity.name(), clip(service, LONGEST_NAME), change.subject);
    }
    match &change.probe {
        Some(probe) => format!("{} on {probe}", change.subject),
        None if change.is_control() => "start of a plain process".to_owned(),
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
