//! Parcels side by side, each figure against the same figure.

use super::{cell, distinct, each, grouped, unlike};
use crate::record::diff::downloads_differ;
use crate::record::{Bytes, GapKind, Parcel, ParcelKind, Quantity, Record};
use crate::render::chart::{Chart, ChartRow, Ink};
use crate::render::document::{Depth, Headline, Row, Section, Table, Tone, figures, row, words};
use crate::render::text::{clip, counted, join, list, list_some};
use crate::render::{Report, number};

pub(super) fn parcels(record: &Record) -> &[Parcel] {
    &record.parcels
}

/// False for a parcel that could not be read at all.
pub(super) fn is_weighed(parcel: &Parcel) -> bool {
    Quantity::OF_PARCELS.iter().any(|quantity| quantity.of(parcel).is_ok())
}

pub(super) fn add_to_headline(record: &Record, headline: &mut Headline) {
    let weighed: Vec<_> = record.parcels.iter().filter(|parcel| is_weighed(parcel)).collect();
    match weighed[..] {
        [] if record.parcels.is_empty() => {}
        [] => headline.answer.push("No parcel could be weighed.".to_owned()),
        [parcel] => headline.answer.push(alone(parcel)),
        _ => headline.answer.push(compared(&weighed)),
    }
    headline.findings.extend(weighed.iter().filter_map(|parcel| needs(parcel, weighed.len() > 1)).take(3));
    headline.findings.extend(record.sharing.filter(|sharing| sharing.shared_bytes.0 > 0).map(|sharing| {
        let [shared, total] = [sharing.shared_bytes, sharing.total_download_bytes].map(number::bytes);
        format!("The images share {shared}, so together they are {total} to download.")
    }));
}

/// A sentence cannot begin with a bare dash.
fn subject(parcel: &Parcel) -> &str {
    if parcel.name == "-" { "the image on standard input" } else { &parcel.name }
}

fn alone(parcel: &Parcel) -> String {
    let sizes = [(parcel.download_bytes, "to download"), (parcel.installed_bytes, "installed")];
    let sizes = sizes.map(|(size, how)| Some(format!("{} {how}", number::bytes(size?))));
    let counts = [(Quantity::Packages, "package"), (Quantity::Executables, "executable")];
    let counts = counts.map(|(quantity, noun)| Some(counted(quantity.of(parcel).ok()?, noun)));
    format!("{} is {}.", subject(parcel), join([Some(join(sizes, " and ")), Some(join(counts, " and "))], ", with "))
}

/// In the order given, by the first size that at least two of them have.
pub(super) fn compared(parcels: &[&Parcel]) -> String {
    // One sentence gets quoted alone, so it carries its largest caveat.
    let kinds = distinct(parcels.iter().map(|parcel| parcel.kind == ParcelKind::Pkg));
    let caveat = if kinds.len() > 1 { ", but pkg counts no base system" } else { "" };
    let mut measures = [(Quantity::Download, "to download"), (Quantity::Installed, "installed")];
    if downloads_differ(parcels) {
        measures.reverse();
    }
    for (quantity, how) in measures {
        let mut sizes: Vec<_> =
            parcels.iter().filter_map(|parcel| Some((quantity.of(parcel).ok()?, subject(parcel)))).collect();
        let shown = |size| number::bytes(Bytes(size));
        if let [(first, first_name), (second, second_name)] = sizes[..] {
            let ratio = multiple(first.max(second), first.min(second)).map(|ratio| format!(", {ratio} apart"));
            let ratio = ratio.unwrap_or_default();
            return format!(
                "{first_name} is {} {how} and {second_name} {}{ratio}{caveat}.",
                shown(first),
                shown(second)
            );
        }
        sizes.sort();
        if let [(least, lightest), .., (most, heaviest)] = sizes[..] {
            let count = sizes.len();
            return format!(
                "{count} parcels are from {} ({lightest}) to {} ({heaviest}) {how}{caveat}.",
                shown(least),
                shown(most)
            );
        }
    }
    parcels.iter().take(2).map(|parcel| alone(parcel)).collect::<Vec<_>>().join(" ")
}

fn multiple(figure: u64, least: u64) -> Option<String> {
    (least > 0 && figure > least).then(|| number::ratio(figure as f64 / least as f64))
}

fn needs(parcel: &Parcel, name_it: bool) -> Option<String> {
    let (needed, installed) = (parcel.needed.as_ref()?, parcel.installed_bytes?);
    let programs = distinct(needed.roots.iter().map(|root| clip(root.rsplit('/').next().unwrap_or(root), 40)));
    let (programs, verb) = match programs.len() {
        0 => ("the entrypoint".to_owned(), "needs"),
        count => (list_some(programs, 2), if count == 1 { "needs" } else { "need" }),
    };
    let count = parcel.packages.as_ref().map(|packages| packages.count).filter(|count| *count > 0);
    let packages = needed.packages.zip(count).map(|(some, all)| format!("{some} of {} and ", counted(all, "package")));
    let place = if name_it { format!("In {}, ", parcel.name) } else { String::new() };
    let [some, all] = [needed.bytes, installed].map(number::bytes);
    Some(format!("{place}{programs} {verb} at least {}{some} of {all}.", packages.unwrap_or_default()))
}

/// The part of a figure that the entrypoint needs.
fn needed_part(parcel: &Parcel, quantity: Quantity) -> Option<u64> {
    match quantity {
        Quantity::Installed => Some(parcel.needed.as_ref()?.bytes.0),
        Quantity::Packages => parcel.needed.as_ref()?.packages,
        _ => None,
    }
}

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let weighed = each(report, parcels).filter(|(_, parcel)| is_weighed(parcel));
    let weighed: Vec<_> = weighed.map(|(record, parcel)| (report.name(record, &parcel.name), parcel)).collect();
    let mut section = Section::new("Parcels", Depth::Main);
    let mut rows = Vec::new();
    for quantity in Quantity::OF_PARCELS {
        let known = weighed.iter().filter_map(|(_, parcel)| quantity.of(parcel).ok());
        let Some(range) = known.clone().min().zip(known.max()) else { continue };
        let (own_rows, bars): (Vec<_>, _) =
            weighed.iter().map(|(name, parcel)| entry(name, parcel, quantity, range)).unzip();
        rows.extend(own_rows.into_iter().map(|row| row.under(quantity.name())));
        section.charts.push(chart(report, quantity, bars));
    }
    section.tables.push(Table::new([words("parcel"), figures("total"), figures("ratio"), figures("needed")], rows));
    if weighed.len() == 1 {
        section.depth = Depth::More;
        // A single bar says nothing unless it is split.
        section.charts.retain(|chart| !chart.legend.is_empty());
    } else {
        section.notes = absences(&weighed);
    }
    vec![section]
}

/// One parcel's figure, set against the least and the most of all the parcels.
fn entry(name: &str, parcel: &Parcel, quantity: Quantity, (least, most): (u64, u64)) -> (Row, ChartRow) {
    const ABSENT: &str = "no figure";
    let Ok(figure) = quantity.of(parcel) else {
        return (row([name, ABSENT]).toned(Tone::Muted), ChartRow::bar(name, ABSENT.to_owned(), []));
    };
    let show = |figure: u64| number::plain(figure as f64, quantity.unit());
    let ratio = multiple(figure, least);
    let needed = needed_part(parcel, quantity).map(|needed| needed.min(figure));
    let parts = needed.map_or([figure, 0], |needed| [needed, figure - needed]).map(|part| part as f64);
    let bar = match (needed, &ratio) {
        (Some(needed), _) => ChartRow::bar(
            name,
            format!("{} of {}", show(needed), show(figure)),
            [(Ink::Main, parts[0]), (Ink::Rest, parts[1])],
        ),
        (None, Some(ratio)) => ChartRow::bar(name, format!("{} ({ratio})", show(figure)), [(Ink::Neutral, parts[0])]),
        (None, None) => ChartRow::bar(name, show(figure), [(Ink::Neutral, parts[0])]),
    };
    let ratio = ratio.unwrap_or_else(|| cell(multiple(most, least), |_| "1×".to_owned()));
    (row([name.to_owned(), show(figure), ratio, cell(needed, show)]).with_bar(parts, most as f64), bar)
}

fn chart(report: &Report, quantity: Quantity, bars: Vec<ChartRow>) -> Chart {
    let (title, meaning) = match quantity {
        Quantity::Download => ("Download", "Layers or package archives as they are stored, with nothing cached."),
        Quantity::Installed => ("Installed", "Regular files once unpacked."),
        Quantity::Packages => {
            ("Packages", "By each system's own package database; systems split packages differently.")
        }
        _ => ("Executables", "Files in the six bin and sbin directories."),
    };

    let chart = Chart::of_bars(title, join([Some(meaning.to_owned()), unlike::caption(report)], " "), bars);
    let legend = [(Ink::Main, "needed, at least"), (Ink::Rest, "the rest"), (Ink::Neutral, "not split")];
    let chart = chart.with_legend(&legend);
    if chart.legend.iter().all(|(ink, _)| *ink == Ink::Neutral) { chart.with_legend(&[]) } else { chart }
}

/// Why a figure is missing. Failures are among the limits already.
pub(super) fn absences(weighed: &[(String, &Parcel)]) -> Vec<String> {
    let missing = weighed.iter().flat_map(|(name, parcel)| {
        Quantity::OF_PARCELS.into_iter().filter_map(move |quantity| {
            let reason = quantity.of(parcel).err()?;
            let failed = parcel.gaps.iter().any(|gap| gap.kind == GapKind::Failed && gap.reason == reason);
            (!failed).then_some((reason, (quantity.name(), name)))
        })
    });
    let note = |(reason, missing): (&str, Vec<(&str, &String)>)| {
        let (quantities, names): (Vec<_>, Vec<_>) = missing.into_iter().unzip();
        let of = if weighed.len() == 1 { String::new() } else { format!(" of {}", list_some(distinct(names), 2)) };
        format!("No figure for {}{of}: {reason}.", list(distinct(quantities)))
    };
    grouped(missing).into_iter().map(note).collect()
}
