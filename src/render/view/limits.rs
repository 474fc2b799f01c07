//! The limits that stand beside the headline: whatever a hostile reader would raise first.

use super::collect::{distinct, grouped};
use super::contents::used;
use super::names::{protocol_name, reference};
use super::{machine, parcel_answer, runtimes, service_answer, unlike};
use crate::compare::{Reading, short_names};
use crate::record::{Comparison, FenceRun, Gap, GapCode, GapKind, ParcelKind, Protocol, Record, Status, Verdict};
use crate::render::document::{Fact, fact};
use crate::render::number;
use crate::render::report::{Report, label};
use crate::render::text::{clip, join, list, list_some};

const LONGEST_REASON: usize = 240;
const MOST_OF_A_NAME: usize = 8;
/// Among this many 95% intervals, one is likely to miss.
const MANY_COMPARISONS: usize = 20;

pub(super) fn of(report: &Report) -> Vec<Fact> {
    let in_diff = report.diff.is_some();
    let mut limits = across_records(report, |record| conditions(record, in_diff));
    limits.extend(unlike::in_report(report).into_iter().map(|way| fact("Not alike", way)));
    if !in_diff {
        limits.extend(parcel_answer::left_out(&report.weighed()));
    }
    limits.extend(across_records(report, |record| caveats(record, in_diff)));
    shortened(limits)
}

/// Each limit once. One that only some of the records have names them.
fn across_records(report: &Report, limits_of: impl Fn(&Record) -> Vec<Fact>) -> Vec<Fact> {
    let mut labelled = Vec::new();
    for record in report.records {
        labelled.extend(distinct(limits_of(record)).into_iter().map(|limit| (limit, label(record))));
    }
    let mut limits = Vec::new();
    for (mut limit, labels) in grouped(labelled) {
        if labels.len() != report.records.len() {
            limit.text = format!("{}: {}", list_some(labels, 3), limit.text);
        }
        limits.push(limit);
    }
    limits
}

fn shortened(limits: Vec<Fact>) -> Vec<Fact> {
    let mut shown = Vec::new();
    for (name, texts) in grouped(limits.into_iter().map(|limit| (limit.name, limit.text))) {
        shown.extend(texts.iter().take(MOST_OF_A_NAME).map(|text| fact(&name, text)));
        if texts.len() > MOST_OF_A_NAME {
            shown.push(fact(&name, format!("and {} more, which are in the record", texts.len() - MOST_OF_A_NAME)));
        }
    }
    shown
}

/// How the run was made. `in_diff` leaves out the limits on figures that a diff does not show.
fn conditions(record: &Record, in_diff: bool) -> Vec<Fact> {
    let mut limits = Vec::new();
    if record.partial {
        limits.push(fact("Partial", "the run was interrupted; these are its results so far"));
    }
    let is_timed = record.is_timed() || record.parcels.iter().any(|parcel| parcel.live.is_some());
    if is_timed {
        limits.push(fact("Machine", machine::summary(&record.host)));
        limits.push(fact("Mitigations", machine::mitigations(&record.host, 4)));
    }
    if is_timed || record.is_of_machine() {
        for warning in &record.host.warnings {
            limits.push(fact("Warning", format!("{}; {}", warning.condition, warning.remedy)));
        }
    }
    limits.extend(service_answer::limits(record));
    if let Some(run) = &record.fence {
        if let Some(baseline) = &run.baseline {
            limits.push(fact("Baseline", format!("every overhead is over {baseline}, and not over the host")));
        }
        limits.extend(runtimes::limits(record.shapes()));
        limits.push(fact("Noise floor", noise_floor(run)));
        let count = run.results.iter().filter(|result| result.ci95_pct.is_some() && !result.is_control()).count();
        if count >= MANY_COMPARISONS && !in_diff {
            limits
                .push(fact("Chance", format!("of {count} comparisons, about 1 in 20 with no real gap will show one")));
        }
        limits.push(fact("Scope", scope(run)));
    }
    limits
}

/// What qualifies the figures, and what has none.
fn caveats(record: &Record, in_diff: bool) -> Vec<Fact> {
    let mut limits = Vec::new();
    if !in_diff && !record.has_served() {
        let parcel_gaps = record.parcels.iter().flat_map(|parcel| &parcel.gaps);
        limits.extend(parcel_gaps.filter(|gap| is_lower_bound(gap)).map(|gap| fact("Needed", &gap.reason)));
    }
    limits.extend(reasons(record, GapKind::Note).into_iter().map(|text| fact("Caveats", text)));

    let mut not_measured = fences_without_figures(record);
    not_measured.extend(absent_from_services(record));
    not_measured.extend(used::absences(record).iter().map(|reason| abridged(reason)));
    if record.fence.is_some() && !record.parcels.is_empty() && record.services.is_empty() && !in_diff {
        not_measured.push(what_a_weigh_in_lacks(record));
    }
    not_measured.extend(reasons(record, GapKind::Failed));
    limits.extend(not_measured.into_iter().map(|text| fact("Not measured", text)));
    limits
}

fn noise_floor(run: &FenceRun) -> String {
    let reference = reference(run.baseline.as_deref());
    let controls: Vec<&Comparison> = run.results.iter().filter(|result| result.is_control()).collect();
    let reaches = controls.iter().filter_map(|result| Some((reach(result)?, &result.probe)));
    let Some((furthest, probe)) = reaches.max_by(|a, b| a.0.total_cmp(&b.0)) else {
        return format!("not known: {reference} was not timed against itself");
    };
    let signed = number::overhead(Reading { value: furthest, ci95: Some([-furthest, furthest]) });
    let furthest = format!("{} ({probe})", signed.trim_start_matches('+'));
    if run.protocol != Protocol::Paired {
        let protocol = protocol_name(run.protocol);
        return format!(
            "{reference} differed from itself by {furthest}; {protocol} gives no interval, and so no verdict"
        );
    }

    let mut floor = format!("95% intervals of {reference} against itself reach {furthest}");
    let alarms = controls.iter().filter(|result| matches!(result.verdict, Some(Verdict::Slower | Verdict::Faster)));
    let probes = list(alarms.map(|result| &result.probe));
    if !probes.is_empty() {
        floor += &format!(", and miss zero on {probes}: distrust a verdict that small");
    }
    floor
}

/// How far from zero a result's interval goes.
fn reach(result: &Comparison) -> Option<f64> {
    let [low, high] = Reading::overhead(result)?.ends();
    Some(low.abs().max(high.abs()))
}

fn scope(run: &FenceRun) -> String {
    if run.command.is_empty() {
        return "one operation in a tight loop, not a whole program".to_owned();
    }
    let command = format!("the command is {}", clip(&shell_words::join(&run.command), LONGEST_REASON));
    let input = run.input.as_ref().map(|file| format!("it reads {}", clip(file, LONGEST_REASON)));
    let preparation = run.prepare.as_ref().map(|script| format!("each run follows {}", clip(script, LONGEST_REASON)));
    join([Some(command), input, preparation], "; ")
}

/// Each reason once, after the fences or parcels that it concerns.
fn reasons(record: &Record, kind: GapKind) -> Vec<String> {
    let of_run = record.fence.iter().map(|run| ("", &run.gaps));
    let of_results = record.results().iter().map(|result| (result.fence.as_str(), &result.gaps));
    let of_shapes = record.shapes().iter().map(|shape| (shape.fence.as_str(), &shape.gaps));
    let names = short_names(&record.parcels);
    let services = service_gaps(record);
    let of_services = services.iter().map(|(name, gaps)| (name.as_str(), *gaps));
    let of_parcels = names.iter().zip(&record.parcels).map(|(name, parcel)| (name.as_str(), &parcel.gaps));
    let mut reasons = Vec::new();
    for (subject, gaps) in of_run.chain(of_results).chain(of_shapes).chain(of_parcels).chain(of_services) {
        let wanted = gaps.iter().filter(|gap| gap.kind == kind && !is_lower_bound(gap));
        reasons.extend(wanted.map(|gap| (abridged(&gap.reason), subject)));
    }

    let has_one_subject = !record.is_timed() && record.parcels.len() == 1;
    let mut texts = Vec::new();
    for (reason, subjects) in grouped(reasons) {
        let subjects = (!has_one_subject).then(|| list_some(distinct(subjects), 3));
        texts.push(join([subjects, Some(reason)], ": "));
    }
    texts
}

fn service_gaps(record: &Record) -> Vec<(String, &Vec<Gap>)> {
    let mut gaps = Vec::new();
    for service in &record.services {
        gaps.push((service_answer::short_name(service), &service.gaps));
        gaps.extend(service.results.iter().map(|result| (result.fence.clone(), &result.gaps)));
        gaps.extend(service.fences.iter().map(|shape| (shape.fence.clone(), &shape.gaps)));
    }
    gaps
}

/// The services that were not run, and the figures that the others lack.
fn absent_from_services(record: &Record) -> Vec<String> {
    let mut reasons = Vec::new();
    for (subject, gaps) in service_gaps(record) {
        reasons.extend(
            gaps.iter().filter(|gap| gap.kind == GapKind::Absent).map(|gap| (abridged(&gap.reason), subject.clone())),
        );
    }
    let texts = grouped(reasons).into_iter();
    texts.map(|(reason, subjects)| format!("{}: {reason}", list_some(distinct(subjects), 3))).collect()
}

/// With fingerprints cut short. The details have them whole.
fn abridged(reason: &str) -> String {
    const SHORTEST_FINGERPRINT: usize = 40;
    let abridge = |word: &str| {
        let digits = word.bytes().take_while(u8::is_ascii_hexdigit).count();
        if digits < SHORTEST_FINGERPRINT { word.to_owned() } else { format!("{}…{}", &word[..12], &word[digits..]) }
    };
    let words: Vec<String> = reason.split(' ').map(abridge).collect();
    clip(&words.join(" "), LONGEST_REASON)
}

/// It goes with every figure of what is needed, and so with no one parcel.
fn is_lower_bound(gap: &Gap) -> bool {
    gap.code == Some(GapCode::LowerBound)
}

fn fences_without_figures(record: &Record) -> Vec<String> {
    let mut texts = Vec::new();
    for (status, how) in [(Status::Unavailable, "unavailable here"), (Status::Failed, "failed")] {
        let results = record.results().iter().filter(|result| result.status == status);
        let mut names = Vec::new();
        for (fence, probes) in grouped(results.map(|result| (&result.fence, &result.probe))) {
            names.push(if has_figures(record, fence) { format!("{} in {fence}", list(probes)) } else { fence.clone() });
        }
        let names = list(names);
        if !names.is_empty() {
            texts.push(format!("{names} ({how})"));
        }
    }
    texts
}

fn has_figures(record: &Record, fence: &str) -> bool {
    record.results().iter().any(|result| result.status == Status::Measured && result.fence == fence)
}

/// Without `--serve` a weigh-in runs no parcel, and may not have measured any fence that could hold one.
fn what_a_weigh_in_lacks(record: &Record) -> String {
    let measured = record.shapes().iter().filter(|shape| has_figures(record, &shape.fence));
    let has_jail = measured.clone().any(|shape| shape.holds_jail());
    let has_runtime = measured.clone().any(|shape| shape.container_runtime);
    let has_parcel = |kind| record.parcels.iter().any(|parcel| parcel.kind == kind);

    let mut lacking = Vec::new();
    if has_parcel(ParcelKind::Image) && !has_runtime && !has_jail {
        lacking.push("container runtime");
    }
    if has_parcel(ParcelKind::Pkg) && !has_jail {
        lacking.push("jail");
    }
    join([Some("the programs that were weighed".to_owned()), Some(lacking.join(" or "))], ", nor any ")
}
