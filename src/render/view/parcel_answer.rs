//! The parcel half of the headline.

use super::collect::distinct;
use super::names::basis_name;
use crate::compare::{Basis, Quantity};
use crate::record::{Bytes, Record};
use crate::render::document::{Fact, Headline, fact};
use crate::render::number;
use crate::render::report::{Report, Weighed, parcels_of};
use crate::render::text::{clip, counted, join, list, list_some};

/// The headline says what this many parcels need.
const MOST_NEEDS: usize = 3;
/// A sentence gives this many sizes, and otherwise only their range.
const MOST_SIZES: usize = 4;

pub(super) fn add_to_headline(record: &Record, headline: &mut Headline) {
    let weighed = Report::of_one(record).weighed();
    match &weighed[..] {
        [] if record.parcels.is_empty() => {}
        [] => headline.answer.push("No parcel could be weighed.".to_owned()),
        [only] => {
            headline.answer.push(alone(only));
            headline.findings.extend(by_other_basis(only));
        }
        several => headline.answer.extend(compared(several)),
    }
    let needs = weighed.iter().filter_map(|each| needs(each, weighed.len() > 1));
    headline.findings.extend(needs.take(MOST_NEEDS));
    if let Some(sharing) = record.sharing.filter(|sharing| sharing.shared_bytes.0 > 0) {
        let shared = number::bytes(sharing.shared_bytes);
        let total = number::bytes(sharing.total_download_bytes);
        headline.findings.push(format!("The images share {shared}, so together they are {total} to download."));
    }
}

fn alone(Weighed { name, parcel, .. }: &Weighed) -> String {
    let download = parcel.download_bytes.map(|size| format!("{} to download", number::bytes(size)));
    let installed = parcel.installed_bytes.map(|size| format!("{} installed", number::bytes(size)));
    let packages = parcel.packages.as_ref().map(|packages| counted(packages.count, "package"));
    let executables = parcel.executables.map(|executables| counted(executables.count, "executable"));
    let sizes = join([download, installed], " and ");
    let counts = join([packages, executables], " and ");
    format!("{name} is {}.", join([Some(sizes), Some(counts)], ", with "))
}

/// An image without its base, or an install with it.
fn by_other_basis(Weighed { parcel, .. }: &Weighed) -> Option<String> {
    let basis = Basis::BOTH.into_iter().find(|&basis| basis != Basis::native_to(parcel))?;
    let size = |(quantity, how)| Some(format!("{} {how}", number::bytes(Bytes(basis.figure(quantity, parcel).ok()?))));
    let sizes = join(SIZES.map(size), " and ");
    let inferred = if parcel.base.as_ref()?.inferred { ", which isoprof inferred," } else { "" };
    let side = if basis == Basis::WithBase { "With" } else { "Above" };
    (!sizes.is_empty()).then(|| format!("{side} its base system{inferred} it is {sizes}."))
}

const SIZES: [(Quantity, &str); 2] = [(Quantity::Download, "to download"), (Quantity::Installed, "installed")];

/// One sentence for each basis on which at least two of them have a size. Each gets quoted alone, so it names its basis.
pub(super) fn compared(weighed: &[Weighed]) -> Vec<String> {
    let sentences: Vec<String> = Basis::BOTH.into_iter().filter_map(|basis| on_one_basis(weighed, basis)).collect();
    if !sentences.is_empty() {
        return sentences;
    }
    let with_basis = |each: &Weighed| {
        let (basis, parcel) = (Basis::native_to(each.parcel), each.parcel);
        let (size, how) = SIZES.into_iter().find_map(|(quantity, how)| Some((quantity.of(parcel).ok()?, how)))?;
        Some(format!("{} is {} {how} {}", each.name, number::bytes(Bytes(size)), basis_name(basis)))
    };
    match &Vec::from_iter(weighed.iter().filter_map(with_basis))[..] {
        [] | [_] => weighed.iter().take(2).map(alone).collect(),
        sizes => vec![format!("{}, so they cannot be compared.", list_some(sizes, MOST_SIZES))],
    }
}

/// In the order given, by the size that most of them have and that is most alike.
fn on_one_basis(weighed: &[Weighed], basis: Basis) -> Option<String> {
    let parcels = parcels_of(weighed);
    let sizes_by = |quantity| {
        let size_and_name =
            |each: &Weighed| Some((Bytes(basis.figure(quantity, each.parcel).ok()?), each.name.clone()));
        Vec::from_iter(weighed.iter().filter_map(size_and_name))
    };
    let measures = SIZES.map(|(quantity, how)| (basis.is_measured_alike(quantity, &parcels), sizes_by(quantity), how));
    let usable = measures.into_iter().filter(|(_, sizes, _)| sizes.len() > 1);
    // Of equals the last wins, and that should be the download.
    let (is_alike, sizes, how) = usable.rev().max_by_key(|(is_alike, sizes, _)| (*is_alike, sizes.len()))?;

    let (least, most) = (sizes.iter().min()?, sizes.iter().max()?);
    let told = |(size, name): &(Bytes, String)| format!("{name} {}", number::bytes(*size));
    let figures = if sizes.len() > MOST_SIZES {
        format!("{} range from {} to {} {how}", sizes.len(), told(least), told(most))
    } else {
        let (first_size, first_name) = &sizes[0];
        let first = format!("{first_name} is {} {how}", number::bytes(*first_size));
        list(std::iter::once(first).chain(sizes[1..].iter().map(told)))
    };
    let is_comparable = is_alike && !basis.mixes_programs(&parcels);
    let ratio = number::multiple(most.0.0, least.0.0).filter(|_| is_comparable);
    let lead = match basis {
        Basis::WithBase => "Counting the base system",
        Basis::AboveBase => "Where the base system is already there",
    };
    let spread = if sizes.len() > 2 { "up to " } else { "" };
    Some(format!("{lead}, {}.", join([Some(figures), ratio.map(|ratio| format!("{spread}{ratio} apart"))], ": ")))
}

/// The parcels that one of those sentences passes over.
pub(super) fn left_out(weighed: &[Weighed]) -> Vec<Fact> {
    let mut limits = Vec::new();
    for basis in Basis::BOTH.into_iter().filter(|&basis| on_one_basis(weighed, basis).is_some()) {
        let lacks_sizes =
            |each: &&Weighed| SIZES.iter().all(|(quantity, _)| basis.figure(*quantity, each.parcel).is_err());
        let names = list_some(weighed.iter().filter(lacks_sizes).map(|each| &each.name), 3);
        limits.extend((!names.is_empty()).then(|| fact("No figure", format!("for {names} {}", basis_name(basis)))));
    }
    limits
}

fn needs(Weighed { name, parcel, .. }: &Weighed, name_it: bool) -> Option<String> {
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
    let place = if name_it { format!("In {name}, ") } else { String::new() };
    Some(format!("{place}{who_needs} at least {share}."))
}
