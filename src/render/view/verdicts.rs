//! The fence half of the headline.

use super::{distinct, grouped};
use crate::record::{CONTROL, Comparison, FenceRun, Nanos, Protocol, Reading, Record, Status, Unit, Verdict};
use crate::render::chart::largest;
use crate::render::document::Headline;
use crate::render::number;
use crate::render::text::{join, list, list_some};

/// A sentence gives the figures of this many fences, and only the names of the rest.
const MOST_COSTS: usize = 3;

/// A result that has figures.
type Measured<'a> = (&'a Comparison, Reading);

pub(super) fn protocol_name(protocol: Protocol) -> &'static str {
    match protocol {
        Protocol::Paired => "paired",
        Protocol::Capbench => "capbench",
        Protocol::Lmbench => "lmbench",
    }
}

pub(super) fn add_to_headline(record: &Record, headline: &mut Headline) {
    let Some(run) = &record.fence else { return };
    let measured = run.results.iter().filter_map(|result| Some((result, Reading::overhead(result)?)));
    let (controls, fenced): (Vec<_>, Vec<_>) = measured.partition(|(result, _)| result.fence == CONTROL);
    let answer = if fenced.is_empty() {
        host_alone(&controls)
    } else if run.protocol == Protocol::Paired {
        paired(run, &fenced, &mut headline.findings)
    } else {
        published_protocol(run, &fenced, &controls)
    };
    // One sentence gets quoted alone, so it names what would spoil it most.
    let setting = match record.host.hypervisor.as_deref() {
        _ if record.host.emulated => "Under emulation, which says nothing of real hardware, ",
        Some("none") => "On bare metal, ",
        Some(_) => "In a virtual machine, ",
        None => "On this machine, ",
    };
    headline.answer.push(format!("{setting}{answer}"));

    let denied = run.results.iter().filter(|result| result.status == Status::Denied);
    for (fence, probes) in grouped(denied.map(|result| (&result.fence, &result.probe))) {
        headline.findings.push(format!("{fence} denies {}.", list(probes)));
    }
}

fn host_alone(controls: &[Measured]) -> String {
    let times =
        controls.iter().filter_map(|(result, _)| Some(format!("{} {}", result.probe, number::nanos(result.host_ns?))));
    match list_some(times, 3).as_str() {
        "" => "no fence was measured.".to_owned(),
        times => format!("no fence was measured; the host alone takes: {times}."),
    }
}

fn work(result: &Comparison) -> &str {
    if result.probe == "command" { "the command" } else { &result.probe }
}

fn cost((result, reading): &Measured) -> String {
    format!("{} on {}", number::with_interval(*reading, Unit::Percent), work(result))
}

/// Each fence's result furthest from zero among those with `verdict`, furthest first.
fn extremes<'a>(fenced: &[Measured<'a>], verdict: Verdict) -> Vec<Measured<'a>> {
    let mut results: Vec<_> = fenced.iter().copied().filter(|(result, _)| result.verdict == Some(verdict)).collect();
    results.sort_by(|(_, a), (_, b)| b.value.abs().total_cmp(&a.value.abs()));
    grouped(results.into_iter().map(|each| (&each.0.fence, each))).into_iter().map(|(_, all)| all[0]).collect()
}

/// For fences in which no cost was found: how large a one the intervals still allow.
fn not_found(fences: &[&(&str, Vec<&Measured>)]) -> String {
    const TOO_NOISY_PCT: f64 = 10.0;
    let readings = fences.iter().flat_map(|(_, results)| results).map(|(_, reading)| reading);
    let most = largest(readings.map(|reading| reading.ci95.map_or(reading.value, |[_, high]| high)));
    let (names, ceiling) = (list(fences.iter().map(|(fence, _)| fence)), number::percent(most));
    match most > TOO_NOISY_PCT {
        true => format!("{names} {} too noisy to judge: the intervals reach {ceiling}.", is(fences.len())),
        false => format!(
            "{names} {} not measurably slower, though up to {ceiling} could hide in the noise.",
            is(fences.len())
        ),
    }
}

fn is(count: usize) -> &'static str {
    if count == 1 { "is" } else { "are" }
}

/// Returns the answer, and adds what else there is to say of each fence to `findings`.
fn paired(run: &FenceRun, fenced: &[Measured], findings: &mut Vec<String>) -> String {
    let fences = grouped(fenced.iter().map(|each| (each.0.fence.as_str(), each)));
    let has = |results: &[&Measured], verdict| results.iter().any(|(result, _)| result.verdict == Some(verdict));
    let all_same = |results: &[&Measured]| results.iter().all(|(result, _)| result.verdict == Some(Verdict::Same));
    let (same, unsure): (Vec<_>, Vec<_>) = fences
        .iter()
        .filter(|(_, results)| {
            !has(results, Verdict::Slower) && (all_same(results) || has(results, Verdict::Inconclusive))
        })
        .partition(|(_, results)| all_same(results));

    let named_costs = |results: &[Measured]| {
        let (costed, named) = results.split_at(results.len().min(MOST_COSTS));
        let costs = list(costed.iter().map(|each| format!("{} {}", each.0.fence, cost(each))));
        join([Some(costs), Some(list(named.iter().map(|(result, _)| &result.fence)))], "; by less, ")
    };
    let (slower, faster) = (extremes(fenced, Verdict::Slower), extremes(fenced, Verdict::Faster));

    let mut sentences = Vec::new();
    if let Some((worst, others)) = slower.split_first() {
        let added =
            worst.0.fenced_ns.zip(worst.0.host_ns).map(|(fenced, host)| number::nanos(Nanos(fenced.0 - host.0)));
        let added = added.map(|time| format!(", or {time} more")).unwrap_or_default();
        let (fence, overhead) = (&worst.0.fence, number::with_interval(worst.1, Unit::Percent));
        sentences.push(match fenced.len() {
            1 => format!("{fence} costs {}{added}.", cost(worst)),
            _ => format!("the largest overhead is {fence} on {}: {overhead}{added}.", work(worst.0)),
        });
        sentences.extend((!others.is_empty()).then(|| format!("Also slower, at worst: {}.", named_costs(others))));
    }
    if !same.is_empty() {
        let probes = distinct(same.iter().flat_map(|(_, results)| results).map(|(result, _)| work(result)));
        let probes = if probes.len() > 3 { "every probe measured".to_owned() } else { list(probes) };
        let margin = if run.margin_pct.0 > 0.0 { format!("{}%", run.margin_pct.0) } else { "the margin".to_owned() };
        sentences.push(format!(
            "{} {} within {margin} of the host on {probes}.",
            list(same.iter().map(|(fence, _)| fence)),
            is(same.len())
        ));
    }
    sentences.extend((!unsure.is_empty()).then(|| not_found(&unsure)));
    let lead = if sentences.is_empty() { "no fence is slower. Faster" } else { "Faster" };
    sentences.extend((!faster.is_empty()).then(|| format!("{lead} than the host: {}.", named_costs(&faster))));
    let mut sentences = sentences.into_iter();
    let answer = sentences.next().unwrap_or_else(|| "the results have no verdicts.".to_owned());
    findings.extend(sentences);
    answer
}

fn published_protocol(run: &FenceRun, fenced: &[Measured], controls: &[Measured]) -> String {
    let several_probes = distinct(fenced.iter().map(|(result, _)| &result.probe)).len() > 1;
    let gap = |(result, reading): &Measured| match several_probes {
        true => cost(&(result, *reading)),
        false => number::overhead(*reading),
    };
    let mut widest = fenced.to_vec();
    widest.sort_by(|(_, a), (_, b)| b.value.abs().total_cmp(&a.value.abs()));
    let gaps = list_some(widest.iter().map(|each| format!("{} {}", each.0.fence, gap(each))), 3);
    let control = controls.iter().max_by(|(_, a), (_, b)| a.value.abs().total_cmp(&b.value.abs()));
    let control = control.map(|each| format!("; the host against itself, {}", gap(each))).unwrap_or_default();
    format!("{} finds {gaps}{control}.", protocol_name(run.protocol))
}
