//! The parcel half of the headline.

use super::collect::distinct;
use crate::compare::{Quantity, downloads_differ};
use crate::record::{Bytes, Parcel, Record};
use crate::render::document::Headline;
use crate::render::number;
use crate::render::text::{clip, counted, join, list_some};

/// The headline says what this many parcels need.
const MOST_NEEDS: usize = 3;

pub(super) fn add_to_headline(record: &Record, headline: &mut Headline) {
    let weighed: Vec<&Parcel> = record.parcels.iter().filter(|parcel| parcel.is_weighed()).collect();
    match weighed[..] {
        [] if record.parcels.is_empty() => {}
        [] => headline.answer.push("No parcel could be weighed.".to_owned()),
        [parcel] => headline.answer.push(alone(parcel)),
        _ => headline.answer.push(compared(&weighed)),
    }
    let needs = weighed.iter().filter_map(|parcel| needs(parcel, weighed.len() > 1));
    headline.findings.extend(needs.take(MOST_NEEDS));
    if let Some(sharing) = record.sharing.filter(|sharing| sharing.shared_bytes.0 > 0) {
        let shared = number::bytes(sharing.shared_bytes);
        let total = number::bytes(sharing.total_download_bytes);
        headline.findings.push(format!("The images share {shared}, so together they are {total} to download."));
    }
}

/// A sentence cannot begin with a bare dash.
fn subject(parcel: &Parcel) -> &str {
    if parcel.name == "-" { "the image on standard input" } else { &parcel.name }
}

fn alone(parcel: &Parcel) -> String {
    let download = parcel.download_bytes.map(|size| format!("{} to download", number::bytes(size)));
    let installed = parcel.installed_bytes.map(|size| format!("{} installed", number::bytes(size)));
    let packages = parcel.packages.as_ref().map(|packages| counted(packages.count, "package"));
    let executables = parcel.executables.map(|executables| counted(executables.count, "executable"));
    let sizes = join([download, installed], " and ");
    let counts = join([packages, executables], " and ");
    format!("{} is {}.", subject(parcel), join([Some(sizes), Some(counts)], ", with "))
}

/// In the order given, by the first size that at least two of them have.
pub(super) fn compared(parcels: &[&Parcel]) -> String {
    // One sentence gets quoted alone, so it carries its largest caveat.
    let are_mixed = distinct(parcels.iter().map(|parcel| parcel.kind.is_install())).len() > 1;
    let caveat = if are_mixed { ", but pkg counts no base system" } else { "" };
    let mut measures = [(Quantity::Download, "to download"), (Quantity::Installed, "installed")];
    if downloads_differ(parcels) {
        measures.reverse();
    }
    for (quantity, how) in measures {
        let size_and_name = |parcel| Some((Bytes(quantity.of(parcel).ok()?), subject(parcel)));
        let sizes: Vec<(Bytes, &str)> = parcels.iter().copied().filter_map(size_and_name).collect();
        match sizes[..] {
            [] | [_] => {}
            [first, second] => return format!("{}{caveat}.", two_sizes(first, second, how)),
            _ => return format!("{} {how}{caveat}.", range_of_sizes(sizes)),
        }
    }
    let sentences: Vec<String> = parcels.iter().take(2).map(|parcel| alone(parcel)).collect();
    sentences.join(" ")
}

fn two_sizes((first, first_name): (Bytes, &str), (second, second_name): (Bytes, &str), how: &str) -> String {
    let mut text =
        format!("{first_name} is {} {how} and {second_name} {}", number::bytes(first), number::bytes(second));
    if let Some(ratio) = number::multiple(first.max(second).0, first.min(second).0) {
        text += &format!(", {ratio} apart");
    }
    text
}

fn range_of_sizes(mut sizes: Vec<(Bytes, &str)>) -> String {
    sizes.sort();
    let count = sizes.len();
    let (least, lightest) = sizes[0];
    let (most, heaviest) = sizes[count - 1];
    format!("{count} parcels are from {} ({lightest}) to {} ({heaviest})", number::bytes(least), number::bytes(most))
}

fn needs(parcel: &Parcel, name_it: bool) -> Option<String> {
    let needed = parcel.needed.as_ref()?;
    let mut share = format!("{} of {}", number::bytes(needed.bytes), number::bytes(parcel.installed_bytes?));
    if let (Some(some), Some(all)) = (needed.packages, &parcel.packages)
        && all.count > 0
    {
        share = format!("{some} of {} and {share}", counted(all.count, "package"));
    }
    let programs = distinct(needed.roots.iter().map(|root| clip(root.rsplit('/').next().unwrap_or(root), 40)));
    let who_needs = match programs.len() {
        0 => "the entrypoint needs".to_owned(),
        1 => format!("{} needs", programs[0]),
        _ => format!("{} need", list_some(programs, 2)),
    };
    let place = if name_it { format!("In {}, ", parcel.name) } else { String::new() };
    Some(format!("{place}{who_needs} at least {share}."))
}
