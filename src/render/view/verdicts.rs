//! The fence half of the headline.

use super::collect::{distinct, grouped};
use super::names::{protocol_name, reference};
use crate::compare::{Reading, Unit};
use crate::record::{Comparison, FenceRun, Host, Nanos, Protocol, Record, Status, Verdict};
use crate::render::chart::largest;
use crate::render::document::Headline;
use crate::render::number;
use crate::render::text::{join, list, list_some};

/// A sentence gives the figures of this many fences, and only the names of the rest.
const MOST_COSTS: usize = 3;

/// A result that has figures.
#[derive(Clone, Copy)]
struct Measured<'a> {
    result: &'a Comparison,
    overhead: Reading,
}

impl<'a> Measured<'a> {
    fn of(result: &'a Comparison) -> Option<Self> {
        Some(Self { result, overhead: Reading::overhead(result)? })
    }

    fn fence(&self) -> &'a str {
        &self.result.fence
    }

    fn work(&self) -> &'a str {
        if self.result.is_command() { "the command" } else { &self.result.probe }
    }

    fn has(&self, verdict: Verdict) -> bool {
        self.result.verdict == Some(verdict)
    }

    fn distance_from_zero(&self) -> f64 {
        self.overhead.value.abs()
    }

    fn cost(&self) -> String {
        format!("{} on {}", number::with_interval(self.overhead, Unit::Percent), self.work())
    }
}

pub(super) fn add_to_headline(record: &Record, headline: &mut Headline) {
    let Some(run) = &record.fence else { return };
    let measured = run.results.iter().filter_map(Measured::of);
    let (controls, fenced): (Vec<_>, Vec<_>) = measured.partition(|each| each.result.is_control());
    let mut sentences = if fenced.is_empty() {
        vec![reference_alone(run, &controls)]
    } else if run.protocol == Protocol::Paired {
        paired(run, &fenced)
    } else {
        vec![published_protocol(run, &fenced, &controls)]
    };
    let answer = if sentences.is_empty() { "the results have no verdicts.".to_owned() } else { sentences.remove(0) };
    if record.has_served() {
        headline.findings.push(format!("By the probes, {answer}"));
    } else {
        headline.answer.push(format!("{}, {answer}", setting(&record.host)));
    }
    headline.findings.extend(sentences);

    let denied = run.results.iter().filter(|result| result.status == Status::Denied);
    for (fence, probes) in grouped(denied.map(|result| (&result.fence, &result.probe))) {
        headline.findings.push(format!("{fence} denies {}.", list(probes)));
    }
}

fn against(run: &FenceRun) -> String {
    reference(run.baseline.as_deref())
}

/// Such as ` over the baseline runc`. The host goes without saying.
fn beside_baseline(run: &FenceRun, preposition: &str) -> String {
    if run.baseline.is_some() { format!(" {preposition} {}", against(run)) } else { String::new() }
}

/// One sentence gets quoted alone, so it names what would spoil it most.
pub(super) fn setting(host: &Host) -> &'static str {
    match host.hypervisor.as_deref() {
        _ if host.emulated => "Under emulation, which says nothing of real hardware",
        Some(Host::BARE_METAL) => "On bare metal",
        Some(_) => "In a virtual machine",
        None => "On this machine",
    }
}

fn reference_alone(run: &FenceRun, controls: &[Measured]) -> String {
    let time = |each: &Measured| Some(format!("{} {}", each.result.probe, number::nanos(each.result.host_ns?)));
    let times = list_some(controls.iter().filter_map(time), 3);
    if times.is_empty() {
        return "no fence was measured.".to_owned();
    }
    format!("no fence was measured; {} alone takes: {times}.", against(run))
}

/// The answer, then what else there is to say of each fence.
fn paired(run: &FenceRun, fenced: &[Measured]) -> Vec<String> {
    let mut sentences = Vec::new();
    if let Some((worst, others)) = extremes(fenced, Verdict::Slower).split_first() {
        sentences.push(largest_overhead(run, worst, fenced.len() == 1));
        if !others.is_empty() {
            sentences.push(format!("Also slower, at worst: {}.", named_costs(others)));
        }
    }

    let (mut same, mut unsure) = (Vec::new(), Vec::new());
    for (_, results) in grouped(fenced.iter().map(|each| (each.fence(), *each))) {
        let any = |verdict| results.iter().any(|each| each.has(verdict));
        if results.iter().all(|each| each.has(Verdict::Same)) {
            same.extend(results);
        } else if any(Verdict::Inconclusive) && !any(Verdict::Slower) {
            unsure.extend(results);
        }
    }
    if !same.is_empty() {
        sentences.push(within_margin(run, &same));
    }
    if !unsure.is_empty() {
        sentences.push(not_found(run, &unsure));
    }

    let faster = extremes(fenced, Verdict::Faster);
    if !faster.is_empty() {
        let lead = if sentences.is_empty() { "no fence is slower. Faster" } else { "Faster" };
        sentences.push(format!("{lead} than {}: {}.", against(run), named_costs(&faster)));
    }
    sentences
}

/// Each fence's result furthest from zero among those with `verdict`, furthest first.
fn extremes<'a>(fenced: &[Measured<'a>], verdict: Verdict) -> Vec<Measured<'a>> {
    let results = furthest_first(fenced).into_iter().filter(|each| each.has(verdict));
    let by_fence = grouped(results.map(|each| (each.fence(), each)));
    by_fence.into_iter().map(|(_, results)| results[0]).collect()
}

fn furthest_first<'a>(results: &[Measured<'a>]) -> Vec<Measured<'a>> {
    let mut sorted = results.to_vec();
    sorted.sort_by(|a, b| b.distance_from_zero().total_cmp(&a.distance_from_zero()));
    sorted
}

fn largest_overhead(run: &FenceRun, worst: &Measured, is_only_result: bool) -> String {
    let added = match (worst.result.fenced_ns, worst.result.host_ns) {
        (Some(fenced), Some(host)) => format!(", or {} more", number::nanos(Nanos(fenced.0 - host.0))),
        _ => String::new(),
    };
    let fence = worst.fence();
    let over = beside_baseline(run, "over");
    if is_only_result {
        return format!("{fence} costs {}{over}{added}.", worst.cost());
    }
    let overhead = number::with_interval(worst.overhead, Unit::Percent);
    format!("the largest overhead{over} is {fence} on {}: {overhead}{added}.", worst.work())
}

fn named_costs(results: &[Measured]) -> String {
    let (with_figures, by_name) = results.split_at(results.len().min(MOST_COSTS));
    let costs = list(with_figures.iter().map(|each| format!("{} {}", each.fence(), each.cost())));
    let names = list(by_name.iter().map(Measured::fence));
    join([Some(costs), Some(names)], "; by less, ")
}

fn within_margin(run: &FenceRun, results: &[Measured]) -> String {
    let probes = distinct(results.iter().map(Measured::work));
    let probes = if probes.len() > 3 { "every probe measured".to_owned() } else { list(probes) };
    let margin = if run.margin_pct.0 > 0.0 { format!("{}%", run.margin_pct.0) } else { "the margin".to_owned() };
    format!("{} within {margin} of {} on {probes}.", fences_are(results), against(run))
}

/// For fences in which no cost was found: how large a one the intervals still allow.
fn not_found(run: &FenceRun, results: &[Measured]) -> String {
    const TOO_NOISY_PCT: f64 = 10.0;
    let most = largest(results.iter().map(|each| each.overhead.ends()[1]));
    let (fences_are, ceiling) = (fences_are(results), number::percent(most));
    let (beside, than) = (beside_baseline(run, "beside"), beside_baseline(run, "than"));
    if most > TOO_NOISY_PCT {
        format!("{fences_are} too noisy to judge{beside}: the intervals reach {ceiling}.")
    } else {
        format!("{fences_are} not measurably slower{than}, though up to {ceiling} could hide in the noise.")
    }
}

/// `a is`, or `a and b are`.
fn fences_are(results: &[Measured]) -> String {
    let fences = distinct(results.iter().map(Measured::fence));
    let verb = if fences.len() == 1 { "is" } else { "are" };
    format!("{} {verb}", list(fences))
}

fn published_protocol(run: &FenceRun, fenced: &[Measured], controls: &[Measured]) -> String {
    let has_several_probes = distinct(fenced.iter().map(|each| &each.result.probe)).len() > 1;
    let gap = |each: &Measured| if has_several_probes { each.cost() } else { number::overhead(each.overhead) };
    let gaps = list_some(furthest_first(fenced).iter().map(|each| format!("{} {}", each.fence(), gap(each))), 3);
    let mut sentence = format!("{} finds {gaps}{}", protocol_name(run.protocol), beside_baseline(run, "over"));
    if let Some(control) = controls.iter().max_by(|a, b| a.distance_from_zero().total_cmp(&b.distance_from_zero())) {
        sentence += &format!("; {} against itself, {}", against(run), gap(control));
    }
    sentence + "."
}
