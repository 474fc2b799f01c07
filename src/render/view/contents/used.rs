//! What a parcel ships, beside what its service was seen to use and what its entrypoint needs.

use crate::record::{Bytes, Field, Gap, GapKind, Parcel, Record, SlimImage, Used};
use crate::render::chart::{Chart, ChartRow, Ink, largest};
use crate::render::document::{Depth, Fact, Section, Table, cell, fact, figures, row, words};
use crate::render::number;
use crate::render::report::{Report, Weighed};
use crate::render::text::{clip, counted, join, list_some};

const LONGEST_PATH: usize = 200;
/// It stands beside every figure of what was used.
pub(in crate::render::view) const USED_CAVEAT: &str = "What is used was seen under the load that was sent, and another \
    request may need more.";
const PROOF_CAVEAT: &str = "The proof covers the load that was sent and nothing more.";
const OFTEN_LOST: &str = "Slim images most often lose CA certificates, time zones, NSS modules and code that is \
    loaded late; --keep adds them.";

/// One way of counting a parcel.
struct Share {
    name: &'static str,
    ink: Ink,
    bytes: Bytes,
    files: Option<u64>,
    packages: Option<u64>,
    download: Option<Bytes>,
}

pub(super) fn section(name: &str, parcel: &Parcel) -> Option<Section> {
    let used = parcel.used.as_ref()?;
    let shares = shares(parcel, used);
    let full = largest(shares.iter().map(|share| share.bytes.0 as f64));
    let part = |share: &Share| parcel.installed_bytes.and_then(|whole| number::share(share.bytes, whole));
    let mut rows = Vec::new();
    let mut bars = Vec::new();
    for share in &shares {
        let size = number::bytes(share.bytes);
        let cells = [
            share.name.to_owned(),
            size.clone(),
            part(share).unwrap_or_default(),
            cell(share.files, number::count),
            cell(share.packages, number::count),
            cell(share.download, number::bytes),
        ];
        rows.push(row(cells).with_bar([share.bytes.0 as f64, 0.0], full));
        bars.push(ChartRow::bar(share.name, size, [(share.ink, share.bytes.0 as f64)]));
    }
    let headings = ["installed", "share", "files", "packages", "download"].map(figures);
    let caveat = caveat(used);
    let of_an_install = parcel.kind.is_install().then(|| "Only the packages' own files count.".to_owned());
    let note = join([Some(caveat), of_an_install], " ");
    Some(Section {
        facts: used.slim.as_ref().map(|slim| slim_facts(used, slim)).unwrap_or_default(),
        charts: vec![Chart::of_bars("Shipped, used and needed, by installed size", format!("{name}. {note}"), bars)],
        tables: vec![Table::new([words("")].into_iter().chain(headings), rows)],
        notes: vec![note],
        ..Section::new(format!("What {name} uses"), Depth::Main)
    })
}

fn shares(parcel: &Parcel, used: &Used) -> Vec<Share> {
    let share = |name, ink, bytes, packages| Share { name, ink, bytes, packages, files: None, download: None };
    let shipped = parcel.installed_bytes.map(|bytes| Share {
        download: parcel.download_bytes,
        ..share("shipped", Ink::Neutral, bytes, parcel.weight().packages)
    });
    let slim = used.slim.as_ref().map(|slim| Share {
        download: Some(slim.download_bytes),
        ..share("slim image", Ink::Main, slim.installed_bytes, slim.packages)
    });
    let seen = Share { files: Some(used.files), ..share("used", Ink::Main, used.bytes, used.packages) };
    let needed = parcel.needed.as_ref().map(|needed| Share {
        files: Some(needed.files),
        ..share("needed, at least", Ink::Rest, needed.bytes, needed.packages)
    });
    [shipped, slim, Some(seen), needed].into_iter().flatten().collect()
}

fn caveat(used: &Used) -> String {
    let scope = if used.proven { PROOF_CAVEAT } else { USED_CAVEAT };
    if used.slim.is_some() { format!("{scope} {OFTEN_LOST}") } else { scope.to_owned() }
}

fn slim_facts(used: &Used, slim: &SlimImage) -> Vec<Fact> {
    let proof = match what_matched(used, slim) {
        Some(matched) => format!("it was served, and gave the original's {matched}"),
        None => "none; it was served, but no answer was compared".to_owned(),
    };
    vec![
        fact("Slim image", format!("oci:{}", clip(&slim.path, LONGEST_PATH))),
        fact("Digest", format!("{:.19}", slim.digest)),
        fact("Kept too", list_some(slim.kept.iter().map(|path| clip(path, LONGEST_PATH)), 5)),
        fact("Proof", proof),
    ]
}

/// `None` if nothing was compared.
fn what_matched(used: &Used, slim: &SlimImage) -> Option<String> {
    used.proven.then(|| match slim.compared_bodies.zip(slim.compared_statuses) {
        _ if slim.same_bodies => "statuses and bodies".to_owned(),
        Some((0, _)) => "statuses; no body could be compared".to_owned(),
        Some((bodies, all)) => format!("statuses and {bodies} of {all} bodies; the rest change from run to run"),
        None => "statuses".to_owned(),
    })
}

/// For the headline of a run that served.
pub(in crate::render::view) fn findings(record: &Record) -> Vec<String> {
    let mut findings = Vec::new();
    for Weighed { name, parcel, .. } in Report::of_one(record).weighed() {
        let Some(used) = &parcel.used else { continue };
        let bytes = join([Some(used.bytes), parcel.installed_bytes].map(|size| size.map(number::bytes)), " of ");
        let all = parcel.weight().packages.filter(|&all| all > 0);
        let packages = used.packages.zip(all).map(|(some, all)| format!("{some} of {}", counted(all, "package")));
        findings.push(format!("Under this load, {name} uses {}.", join([Some(bytes), packages], " and ")));
        if let Some(slim) = &used.slim {
            let size = number::bytes(slim.download_bytes);
            let proof = match what_matched(used, slim) {
                Some(matched) => format!("gave the original's {matched}. {PROOF_CAVEAT}"),
                None => "is not proven, since no answer was compared.".to_owned(),
            };
            findings.push(format!("Its slim image is {size} to download, and {proof}"));
        }
    }
    findings
}

/// Why a parcel that was served has no figure. A failure is among the limits already.
pub(in crate::render::view) fn absences(record: &Record) -> Vec<String> {
    let absence = |Weighed { name, parcel, .. }: &Weighed| {
        let gap = Gap::on(Field::Used, &parcel.gaps).filter(|gap| gap.kind == GapKind::Absent)?;
        Some(format!("what {name} uses: {}", gap.reason))
    };
    Report::of_one(record).weighed().iter().filter_map(absence).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_was_compared_is_said_to_match() {
        let matched = |statuses: u64, bodies: u64| {
            let slim = json!({ "path": "", "digest": "", "download_bytes": 1, "installed_bytes": 1,
                "same_bodies": bodies == 8, "compared_statuses": statuses, "compared_bodies": bodies });
            what_matched(&Used { proven: statuses > 0, ..Used::default() }, &serde_json::from_value(slim).unwrap())
        };
        assert_eq!(matched(8, 8).unwrap(), "statuses and bodies");
        assert_eq!(matched(8, 7).unwrap(), "statuses and 7 of 8 bodies; the rest change from run to run");
        assert_eq!(matched(8, 0).unwrap(), "statuses; no body could be compared");
        assert_eq!(matched(0, 0), None);
    }
}
