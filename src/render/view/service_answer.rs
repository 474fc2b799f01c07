//! A service's part of the headline, and of the limits beside it.

use super::contents::used;
use super::{runtimes, verdicts};
use crate::compare::{Reading, Unit, shorten};
use crate::record::{Cost, Field, Gap, Record, Service, ServiceResult, Verdict};
use crate::render::chart::largest;
use crate::render::document::{Fact, Headline, fact};
use crate::render::number;
use crate::render::text::{clip, counted, join, list, list_some};

const MOST_COSTS: usize = 4;
const LONGEST_NAME: usize = 60;
const LONGEST_COMMAND: usize = 200;

/// What the fences were timed against, for a sentence that may be quoted alone.
pub(super) fn baseline(service: &Service) -> String {
    if service.is_on_the_host() { "the host".to_owned() } else { format!("the baseline {}", service.baseline) }
}

/// The figure that the headline is about.
fn main_cost(result: &ServiceResult) -> Option<Cost> {
    result.latency.or(result.client)
}

pub(super) fn add_to_headline(record: &Record, headline: &mut Headline) {
    for service in &record.services {
        let name = short_name(service);
        let control = service.results.iter().find(|result| result.is_control());
        let mut costs: Vec<_> =
            service.results.iter().filter_map(|result| Some((result, main_cost(result)?))).collect();
        let Some(&(first, cost)) = costs.first() else {
            let sentence = format!("{} was not measured as a service.", heading(service));
            if Gap::on(Field::All, &service.gaps).is_none() || record.fence.is_none() {
                headline.answer.push(sentence);
            }
            continue;
        };
        let work = if first.latency.is_some() { "a request" } else { "a run of the client" };
        let place =
            if service.is_on_the_host() { "on the host".to_owned() } else { format!("in {}", service.baseline) };
        let time = number::nanos(control.and_then(main_cost).unwrap_or(cost).baseline_ns);
        costs.retain(|(result, _)| !result.is_control());
        costs.sort_by(|(_, a), (_, b)| b.overhead_pct.0.total_cmp(&a.overhead_pct.0));

        let setting = verdicts::setting(&record.host);
        headline.answer.push(format!("{setting}, {name} takes {time} for {work} {place}."));
        headline.answer.extend(differences(&costs));
        headline.findings.extend(those_that_are(Verdict::Same, "Within the margin of that", &costs));
        headline.findings.extend(those_that_are(Verdict::Inconclusive, "Not told apart from that", &costs));
        headline.findings.extend(losses(service));
    }
    headline.findings.extend(used::findings(record));
}

/// Its name at the start of a sentence. One that is the user's own stays as it was typed.
pub(super) fn heading(service: &Service) -> String {
    let is_built_in = service.parcel.is_none() && service.command.is_empty();
    if is_built_in { "The built-in server".to_owned() } else { short_name(service) }
}

pub(super) fn short_name(service: &Service) -> String {
    let parcel = service.parcel.as_ref().map(|name| shorten(name, 1));
    clip(parcel.as_deref().unwrap_or(service.name()), LONGEST_NAME)
}

fn differences(costs: &[(&ServiceResult, Cost)]) -> Option<String> {
    let differing = costs.iter().filter(|(_, cost)| matches!(cost.verdict, Verdict::Slower | Verdict::Faster));
    let describe = |(index, (result, cost)): (usize, &(&ServiceResult, Cost))| {
        let verb = if index == 0 { " costs" } else { "" };
        format!("{}{verb} {}", result.fence, number::with_interval(Reading::cost(*cost), Unit::Percent))
    };
    let differences = list_some(differing.enumerate().map(describe), MOST_COSTS);
    (!differences.is_empty()).then(|| format!("Over that, {differences}."))
}

fn those_that_are(verdict: Verdict, lead: &str, costs: &[(&ServiceResult, Cost)]) -> Option<String> {
    let fences = list(costs.iter().filter(|(_, cost)| cost.verdict == verdict).map(|(result, _)| &result.fence));
    (!fences.is_empty()).then(|| format!("{lead}: {fences}."))
}

fn losses(service: &Service) -> Option<String> {
    let fenced = service.results.iter().filter(|result| !result.is_control());
    let mut losses: Vec<_> = fenced.filter_map(|result| Some((&result.fence, result.throughput?))).collect();
    losses.retain(|(_, throughput)| throughput.verdict == Some(Verdict::Slower));
    losses.sort_by(|(_, a), (_, b)| a.change_pct.0.total_cmp(&b.change_pct.0));
    let losses = losses.iter().map(|(fence, throughput)| {
        let change = Reading::percent(throughput.change_pct, Some(throughput.ci95_pct));
        format!("{} in {fence}", number::with_interval(change, Unit::Percent))
    });
    let losses = list_some(losses, MOST_COSTS);
    (!losses.is_empty()).then(|| format!("Under full load, its requests a second are {losses}."))
}

pub(super) fn limits(record: &Record) -> Vec<Fact> {
    let mut limits = Vec::new();
    for service in record.services.iter().filter(|service| !service.results.is_empty()) {
        let named = |text: String| match record.services.len() {
            1 => text,
            _ => format!("{}: {text}", short_name(service)),
        };
        limits.push(fact("Load", named(load(service))));
        limits.extend(runtimes::limits(&service.fences));
        limits.extend(noise_floor(service).map(|floor| fact("Noise floor", named(floor))));
    }
    limits
}

pub(super) fn load(service: &Service) -> String {
    let generated = service.load.as_ref().map(|load| {
        let reuse = if service.keepalive == Some(false) { ", a new one for each request" } else { "" };
        let connections = service.connections.map(|count| format!("up to {}{reuse}", counted(count, "connection")));
        join([Some(clip(load, LONGEST_COMMAND)), connections], " over ")
    });
    let client = service
        .load_command
        .as_ref()
        .map(|command| format!("the client, which has one CPU, is {}", clip(command, LONGEST_COMMAND)));
    let sharing = if generated.is_some() { ", and shares one with the generator for latency" } else { "" };
    let cpus = format!("the service has {}{sharing}", counted(service.service_cpus.len(), "CPU"));
    join([generated, client, Some(cpus).filter(|_| !service.service_cpus.is_empty())], "; ")
}

fn noise_floor(service: &Service) -> Option<String> {
    let control = main_cost(service.results.iter().find(|result| result.is_control())?)?;
    let reach = largest(control.ci95_pct.map(|end| end.0.abs()));
    let reach = number::overhead(Reading { value: reach, ci95: Some([-reach, reach]) });
    let mut floor =
        format!("the 95% interval of {} against itself reaches {}", baseline(service), reach.trim_start_matches('+'));
    if matches!(control.verdict, Verdict::Slower | Verdict::Faster) {
        floor += ", and misses zero: distrust a verdict that small";
    }
    Some(floor)
}
