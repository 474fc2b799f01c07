//! The limits that stand beside the headline: whatever a hostile reader would raise first.

use super::verdicts::protocol_name;
use super::{distinct, grouped, is_of_machine, machine, unlike};
use crate::record::{CONTROL, FenceRun, Gap, GapKind, ParcelKind, Protocol, Reading, Record, Status, Verdict};
use crate::render::document::{Fact, fact};
use crate::render::text::{clip, join, list, list_some};
use crate::render::{Report, label, number};

const NEEDED: &str = "Needed";
const CAVEATS: &str = "Caveats";
const NOT_MEASURED: &str = "Not measured";
const CONTAINER_RUNTIMES: [&str; 5] = ["runc", "crun", "gvisor", "podman", "docker"];
const LONGEST_REASON: usize = 240;
const MOST_OF_A_NAME: usize = 8;

/// A limit that only some of the records have names them.
pub(super) fn of(report: &Report) -> Vec<Fact> {
    let limits = report.records.iter().flat_map(|record| {
        distinct(of_record(record, report.diff.is_some())).into_iter().map(move |limit| (limit, label(record)))
    });
    let named = grouped(limits).into_iter().map(|(limit, labels)| match labels.len() == report.records.len() {
        true => (limit.name, limit.text),
        false => (limit.name, format!("{}: {}", list_some(labels, 3), limit.text)),
    });
    let unlike = unlike::in_report(report).into_iter().map(|way| ("Not alike".to_owned(), way));
    let (conditions, rest): (Vec<_>, Vec<_>) =
        named.partition(|(name, _)| ![NEEDED, CAVEATS, NOT_MEASURED].contains(&name.as_str()));
    let shortened =
        grouped(conditions.into_iter().chain(unlike).chain(rest)).into_iter().flat_map(|(name, mut texts)| {
            let rest = texts.split_off(texts.len().min(MOST_OF_A_NAME)).len();
            texts.extend((rest > 0).then(|| format!("and {rest} more, which are in the record")));
            texts.into_iter().map(move |text| fact(&name, text))
        });
    shortened.collect()
}

/// `in_diff` leaves out the limits on figures that a diff does not show.
fn of_record(record: &Record, in_diff: bool) -> Vec<Fact> {
    let mut limits = Vec::from_iter(
        record.partial.then(|| fact("Partial", "the run was interrupted; these are its results so far")),
    );
    let is_timed = record.fence.is_some() || record.parcels.iter().any(|parcel| parcel.live.is_some());
    if is_timed {
        limits.push(fact("Machine", machine::summary(&record.host)));
        limits.push(fact("Mitigations", machine::mitigations(&record.host, 4)));
    }
    if is_timed || is_of_machine(record) {
        let warnings = record.host.warnings.iter();
        limits.extend(warnings.map(|warning| fact("Warning", format!("{}; {}", warning.condition, warning.remedy))));
    }
    if let Some(run) = &record.fence {
        limits.push(fact("Noise floor", noise_floor(run)));
        limits.extend(chance(run).filter(|_| !in_diff));
        limits.push(scope(run));
    }

    let lower_bounds = record.parcels.iter().flat_map(|parcel| &parcel.gaps).filter_map(lower_bound);
    limits.extend(lower_bounds.filter(|_| !in_diff).map(|text| fact(NEEDED, text)));
    limits.extend(gaps(record, GapKind::Note).into_iter().map(|text| fact(CAVEATS, text)));
    limits.extend(not_measured(record, in_diff).into_iter().map(|text| fact(NOT_MEASURED, text)));
    limits
}

fn noise_floor(run: &FenceRun) -> String {
    let controls = run.results.iter().filter(|result| result.fence == CONTROL);
    let reaches = controls.clone().filter_map(|result| {
        let reading = Reading::overhead(result)?;
        let [low, high] = reading.ci95.unwrap_or([reading.value; 2]);
        Some((low.abs().max(high.abs()), &result.probe))
    });
    let Some((reach, probe)) = reaches.max_by(|a, b| a.0.total_cmp(&b.0)) else {
        return "not known: the host was not timed against itself".to_owned();
    };
    let reach = number::overhead(Reading { value: reach, ci95: Some([-reach, reach]) });
    let reach = format!("{} ({probe})", reach.trim_start_matches('+'));
    let floor = format!("95% intervals of the host against itself reach {reach}");
    let alarms = controls.filter(|result| matches!(result.verdict, Some(Verdict::Slower | Verdict::Faster)));
    match (run.protocol, list(alarms.map(|result| &result.probe)).as_str()) {
        (Protocol::Paired, "") => floor,
        (Protocol::Paired, probes) => format!("{floor}, and miss zero on {probes}: distrust a verdict that small"),
        (protocol, _) => format!(
            "the host differed from itself by {reach}; {} gives no interval, and so no verdict",
            protocol_name(protocol)
        ),
    }
}

/// Among this many 95% intervals, one is likely to miss.
fn chance(run: &FenceRun) -> Option<Fact> {
    let count = run.results.iter().filter(|result| result.ci95_pct.is_some() && result.fence != CONTROL).count();
    (count >= 20)
        .then(|| fact("Chance", format!("of {count} comparisons, about 1 in 20 with no real gap will show one")))
}

fn scope(run: &FenceRun) -> Fact {
    let text = match run.command.is_empty() {
        true => "one operation in a tight loop, not a whole program".to_owned(),
        false => format!("the command is {}", clip(&shell_words::join(&run.command), LONGEST_REASON)),
    };
    fact("Scope", text)
}

/// Each reason once, after the fences or parcels that it concerns.
fn gaps(record: &Record, kind: GapKind) -> Vec<String> {
    let of_run = record.fence.iter().map(|run| ("", &run.gaps));
    let of_results = record.results().iter().map(|result| (result.fence.as_str(), &result.gaps));
    let of_shapes = record.shapes().iter().map(|shape| (shape.fence.as_str(), &shape.gaps));
    let of_parcels = record.parcels.iter().map(|parcel| (parcel.name.as_str(), &parcel.gaps));
    let reasons = of_run.chain(of_results).chain(of_shapes).chain(of_parcels).flat_map(|(subject, gaps)| {
        let gaps = gaps.iter().filter(move |gap| gap.kind == kind && lower_bound(gap).is_none());
        gaps.map(move |gap| (abridged(&gap.reason), subject))
    });
    let is_alone = record.fence.is_none() && record.parcels.len() == 1;
    let text = |(reason, subjects)| join([(!is_alone).then(|| list_some(distinct(subjects), 3)), Some(reason)], ": ");
    grouped(reasons).into_iter().map(text).collect()
}

/// With fingerprints cut short. The details have them whole.
fn abridged(reason: &str) -> String {
    let word = |word: &str| match word.bytes().take_while(u8::is_ascii_hexdigit).count() {
        digits @ 40.. => format!("{}…{}", &word[..12], &word[digits..]),
        _ => word.to_owned(),
    };
    clip(&reason.split(' ').map(word).collect::<Vec<_>>().join(" "), LONGEST_REASON)
}

/// It goes with every figure of what is needed, and so with no one parcel.
fn lower_bound(gap: &Gap) -> Option<&str> {
    (*gap == Gap::lower_bound()).then_some(&gap.reason)
}

fn not_measured(record: &Record, in_diff: bool) -> Vec<String> {
    let mut texts = Vec::new();
    let measured =
        |fence: &str| record.results().iter().any(|result| result.status == Status::Measured && result.fence == fence);
    for (status, how) in [(Status::Unavailable, "unavailable here"), (Status::Failed, "failed")] {
        let results = record.results().iter().filter(|result| result.status == status);
        let names = grouped(results.map(|result| (&result.fence, &result.probe))).into_iter().map(|(fence, probes)| {
            if measured(fence) { format!("{} in {fence}", list(probes)) } else { fence.clone() }
        });
        texts.extend(Some(list(names)).filter(|names| !names.is_empty()).map(|names| format!("{names} ({how})")));
    }
    if record.fence.is_some() && !record.parcels.is_empty() && !in_diff {
        let fences = record.results().iter().filter(|result| result.status == Status::Measured);
        let layers = distinct(fences.flat_map(|result| result.fence.split('+')));
        let lacks = |kind, fences: &[&str]| {
            record.parcels.iter().any(|parcel| parcel.kind == kind)
                && !fences.iter().any(|fence| layers.contains(fence))
        };
        let homes = [
            lacks(ParcelKind::Image, &[&CONTAINER_RUNTIMES[..], &["jail"]].concat()).then_some("container runtime"),
            lacks(ParcelKind::Pkg, &["jail"]).then_some("jail"),
        ];
        let homes = Some(join(homes.map(|home| home.map(str::to_owned)), " or ")).filter(|homes| !homes.is_empty());
        texts.push(join([Some("the parcels' programs".to_owned()), homes], ", nor any "));
    }
    texts.extend(gaps(record, GapKind::Failed));
    texts
}
