//! Why a parcel's size changed.

use super::steps::{self, LONGEST_PATH};
use super::waste;
use crate::compare::{Account, Diff, Growth, LayerChange, Part, Quantity, Share, Unit};
use crate::record::HiddenFile;
use crate::render::chart::{Chart, ChartRow, largest};
use crate::render::document::{Depth, Row, Section, Table, Tone, cell, figures, row, words};
use crate::render::number;
use crate::render::text::{clip, clip_path, counted, join, list};

/// A table has this many rows if there are that many, and more only to reach nine tenths of the change.
const USUAL_ROWS: usize = 7;
/// Further rows go to the appendix.
const MOST_ROWS: usize = 20;
/// A hidden file is named from one part in this many of the growth.
const NOTABLE_SHARE: i128 = 20;
/// Of the installed and the hidden change, one that is less than a part in this many of the other is left to the tables.
const NEGLIGIBLE_SHARE: i128 = 100;

fn signed(bytes: i128) -> String {
    number::signed(bytes as f64, Unit::Bytes)
}

fn tone(bytes: i128) -> Tone {
    if bytes > 0 { Tone::Up } else { Tone::Down }
}

/// The sentences that name the causes, the weightier first.
pub(super) fn causes(diff: &Diff, growth: &Growth) -> Vec<String> {
    let mut changes = diff.changes.iter().filter(|change| change.subject == growth.parcel);
    let hidden = changes.find(|change| change.quantity == Quantity::Hidden).and_then(|change| change.growth);
    let hidden = hidden.map_or(0, |hidden| hidden.value as i128);
    let net = growth.by_package.iter().chain(&growth.by_directory).next().map_or(0, |account| account.growth_bytes);
    let installed = net.abs().max(growth.causes.iter().map(Share::weight).sum());

    let of_installed = why_installed(growth, net).filter(|_| installed * NEGLIGIBLE_SHARE >= hidden.abs());
    let of_hidden = why_hidden(growth, hidden, installed).map(|why| format!("Hidden, and still downloaded: {why}."));
    let sentences = if hidden > installed { [of_hidden, of_installed] } else { [of_installed, of_hidden] };
    sentences.into_iter().flatten().collect()
}

fn why_installed(growth: &Growth, net: i128) -> Option<String> {
    let named = growth.causes.iter().map(|cause| format!("{} {}", name(cause), signed(cause.growth_bytes)));
    let rest = net - growth.causes.iter().map(|cause| cause.growth_bytes).sum::<i128>();
    let rest = (rest != 0).then(|| format!("all else {}", signed(rest)));
    (!growth.causes.is_empty()).then(|| format!("Why: {}.", join([Some(list(named)), rest], "; ")))
}

/// A file or two if they make half of what is `hidden`, and otherwise a layer that makes more.
fn why_hidden(growth: &Growth, hidden: i128, installed: i128) -> Option<String> {
    if hidden <= 0 {
        return None;
    }
    let size = |file: &HiddenFile| i128::from(file.bytes.0);
    let files: Vec<_> = growth.hidden.iter().take(2).filter(|file| size(file) * NOTABLE_SHARE >= hidden).collect();
    let in_files: i128 = files.iter().copied().map(size).sum();
    let needs_layer = in_files * 2 < hidden && hidden * NEGLIGIBLE_SHARE >= installed;
    match hiding_layer(growth).filter(|&(bytes, _)| needs_layer && bytes > in_files) {
        Some((bytes, layer)) => Some(format!("{} {layer}", signed(bytes))),
        None => (!files.is_empty()).then(|| files.into_iter().map(waste::story).collect::<Vec<_>>().join("; ")),
    }
}

/// The layer that hid the most. An older record tells only which layer holds it.
fn hiding_layer(growth: &Growth) -> Option<(i128, String)> {
    let named = |place| steps::named(place, &growth.new_layers);
    if let Some(hiding) = growth.hidden_by {
        return Some((
            hiding.growth_bytes,
            format!("of files that are replaced or deleted by {}", named(hiding.layer)),
        ));
    }
    let (bytes, place) = growth.by_layer.iter().flatten().filter_map(|it| it.hidden_bytes.zip(it.new_layer)).max()?;
    Some((bytes, format!("of the files in {}", named(place))))
}

fn name(share: &Share) -> String {
    let name = clip_path(&share.name, LONGEST_PATH);
    let name = match (share.part, share.ecosystem) {
        (_, Some(ecosystem)) => format!("{name} ({})", ecosystem.name()),
        (Part::RestOfDirectory, _) => format!("the rest of {name}"),
        (Part::UnownedInDirectory, _) => format!("files in no package under {name}"),
        _ => name,
    };
    let Some(file) = &share.holds else { return name };
    let within = clip_path(file.path.strip_prefix(&share.name).unwrap_or(&file.path), LONGEST_PATH / 2);
    format!("{name} ({} {within}, {})", if share.growth_bytes > 0 { "has" } else { "had" }, number::bytes(file.bytes))
}

pub(super) fn sections(diff: &Diff) -> Vec<Section> {
    let mut sections = Vec::new();
    for growth in &diff.growth {
        let parcel = diff.short(&growth.parcel);
        let title = |title: &str| if diff.growth.len() > 1 { format!("{title}: {parcel}") } else { title.to_owned() };
        let conditions = format!("{parcel}: the change in installed bytes, whichever way it went.");
        for (noun, account) in [("package", &growth.by_package), ("directory", &growth.by_directory)] {
            let Some(account) = account else { continue };
            sections.extend(of_account(title(&format!("By {noun}")), noun, account, &conditions));
        }
        sections.extend(of_layers(title("By layer"), growth.by_layer.as_deref().unwrap_or_default()));
        let hidden = waste::hidden_table(&growth.hidden[..growth.hidden.len().min(USUAL_ROWS)], &growth.new_layers);
        sections.push(Section::of_table(title("Hidden files"), Depth::Main, hidden));
    }
    sections
}

/// Why an account is missing, for a parcel whose size did change.
pub(super) fn gaps(diff: &Diff) -> Vec<String> {
    let mut notes = Vec::new();
    for growth in &diff.growth {
        let mut changes = diff.changes.iter().filter(|change| change.subject == growth.parcel);
        if changes.any(|change| change.quantity == Quantity::Installed && change.moved == Some(true)) {
            notes.extend(growth.gaps.iter().map(|gap| format!("{} has {gap}.", diff.short(&growth.parcel))));
        }
    }
    notes
}

fn of_account(title: String, noun: &str, account: &Account, conditions: &str) -> Vec<Section> {
    if account.moved_bytes == 0 {
        return Vec::new();
    }
    let needed = account.fewest_sufficient().unwrap_or(account.items.len());
    let shown = needed.max(USUAL_ROWS).min(account.items.len());
    let first = &account.items[..shown.min(MOST_ROWS)];
    let bar = |share: &Share| {
        ChartRow::bar(
            name(share),
            signed(share.growth_bytes),
            [(tone(share.growth_bytes).ink(), share.weight() as f64)],
        )
    };
    let weight: i128 = first.iter().map(Share::weight).sum();
    let remainder = account.growth_bytes - first.iter().map(|share| share.growth_bytes).sum::<i128>();
    let coverage = format!(
        "The rows make {}% of all growth and shrinkage, and the remainder is {}.",
        weight * 100 / account.moved_bytes,
        signed(remainder)
    );
    let chart = Chart::of_bars("Installed", format!("{conditions} {coverage}"), first.iter().map(bar));
    let table = |shares| share_table(noun, shares, account.growth_bytes);
    let mut sections = vec![Section {
        charts: vec![chart],
        notes: vec![coverage],
        ..Section::of_table(&title, Depth::Main, table(first))
    }];
    if shown > MOST_ROWS {
        sections.push(Section::of_table(format!("{title}, in full"), Depth::Appendix, table(&account.items[..shown])));
    }
    sections
}

fn share_table(noun: &str, shares: &[Share], net: i128) -> Table {
    let heaviest = largest(shares.iter().map(|share| share.weight() as f64));
    let share_row = |share: &Share| {
        let cells = row([name(share), signed(share.growth_bytes)]);
        cells.toned(tone(share.growth_bytes)).with_bar([share.weight() as f64, 0.0], heaviest)
    };
    let remainder = net - shares.iter().map(|share| share.growth_bytes).sum::<i128>();
    let last = (remainder != 0).then(|| row(["remainder".to_owned(), signed(remainder)]).toned(Tone::Muted));
    Table::new([words(noun), figures("installed")], shares.iter().map(share_row).chain(last))
}

fn of_layers(title: String, changes: &[LayerChange]) -> Vec<Section> {
    let table = |rows: Vec<Row>| {
        Table::new([words("#"), figures("download"), figures("installed"), figures("hidden"), words("made by")], rows)
    };
    let (first, rest) = changes.split_at(changes.len().min(MOST_ROWS));
    let mut rows: Vec<Row> = first.iter().map(layer_row).collect();
    let mut sections = Vec::new();
    if !rest.is_empty() {
        let sum = |figure: fn(&LayerChange) -> Option<i128>| unless_zero(rest.iter().map(figure).sum());
        let figures = [sum(|it| it.download_bytes), sum(|it| it.installed_bytes), sum(|it| it.hidden_bytes)];
        let cells = ["remainder".to_owned()].into_iter().chain(figures).chain([counted(rest.len(), "layer")]);
        rows.push(row(cells).toned(Tone::Muted));
        let all = table(changes.iter().map(layer_row).collect());
        sections.push(Section::of_table(format!("{title}, in full"), Depth::Appendix, all));
    }
    sections.push(Section::of_table(title, Depth::Main, table(rows)));
    sections
}

fn layer_row(change: &LayerChange) -> Row {
    let place = match (change.old_layer, change.new_layer) {
        (Some(old), Some(new)) if old != new => format!("{old} → {new}"),
        (Some(_), Some(new)) => new.to_string(),
        (None, new) => format!("{}, new", new.unwrap_or_default()),
        (Some(old), None) => format!("{old}, gone"),
    };
    let [download, installed, hidden] =
        [change.download_bytes, change.installed_bytes, change.hidden_bytes].map(unless_zero);
    let step = clip(&steps::plain(change.instruction.as_deref().unwrap_or_default()), steps::LONGEST_STEP);
    row([place, download, installed, hidden, step])
        .toned(tone(change.download_bytes.or(change.installed_bytes).unwrap_or(0)))
}

fn unless_zero(bytes: Option<i128>) -> String {
    cell(bytes.filter(|&bytes| bytes != 0), signed)
}
