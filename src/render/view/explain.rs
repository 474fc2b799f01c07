//! Slow fences taken apart.

use super::collect::{distinct, grouped};
use crate::compare::{Reading, Unit};
use crate::record::{Explanation, LayerCost, Record};
use crate::render::chart::largest;
use crate::render::document::{Depth, Fact, Row, Section, Table, Tone, fact, figures, row, words};
use crate::render::number;
use crate::render::report::Report;
use crate::render::text::list;

/// To give up a layer that carries less of the whole than this would gain too little for its price.
const LEAST_SHARE_TO_ADVISE: f64 = 0.1;

/// One sentence for each fence.
pub(super) fn findings(record: &Record) -> Vec<String> {
    let mut findings = Vec::new();
    for (fence, explanations) in grouped(record.explanations().map(|each| (&each.fence, each))) {
        let mut causes = Vec::new();
        for (cause, probes) in grouped(explanations.iter().map(|each| (each.cause.as_deref(), &each.probe))) {
            causes.push(match cause {
                Some(cause) => format!("{cause} on {}", list(probes)),
                None => format!("not found on {}, where no measured layer carries half of it", list(probes)),
            });
        }
        findings.push(format!("The cause of {fence}'s cost: {}.", causes.join("; ")));
    }
    findings
}

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let (mut rows, mut unmeasured, mut stand_ins, mut remedies) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let of_record = |record| Record::explanations(record).map(move |explanation| (record, explanation));
    for (record, explanation) in report.records.iter().flat_map(of_record) {
        rows.extend(explanation_rows(&report.name(record, &explanation.fence), explanation));
        for layer in &explanation.layers {
            if let Some(reason) = &layer.reason {
                unmeasured.push(format!("{}: {reason}.", layer.layer));
            }
            if let Some(stand_in) = &layer.stand_in {
                stand_ins.push(format!("{}'s {} was timed with {stand_in}.", explanation.fence, layer.layer));
            }
            if is_cause(explanation, layer) || is_costly(explanation, layer) {
                remedies.push(remedy(layer));
            }
        }
    }
    let table = Table::new([words("layer"), figures("alone"), figures("95% interval")], rows);
    let mut costs = Section::of_table("Where the cost comes from", Depth::Main, table);
    costs.notes = distinct(unmeasured.into_iter().chain(stand_ins));
    vec![costs, Section { facts: distinct(remedies), ..Section::new("What you can change", Depth::Main) }]
}

fn explanation_rows(fence: &str, explanation: &Explanation) -> Vec<Row> {
    let whole = explanation.overhead_pct.0;
    let costs = explanation.layers.iter().filter_map(reading).map(|reading| reading.value);
    let full_bar = largest(costs).max(whole);
    let mut rows: Vec<Row> = explanation.layers.iter().map(|layer| layer_row(explanation, layer, full_bar)).collect();
    rows.push(rest_row(explanation, full_bar));

    let title = format!("{fence} on {}: {}", explanation.probe, number::percent(whole));
    rows.into_iter().map(|row| row.under(&title)).collect()
}

fn layer_row(explanation: &Explanation, layer: &LayerCost, full_bar: f64) -> Row {
    let tone = if is_cause(explanation, layer) { Tone::Up } else { Tone::Plain };
    let Some(reading) = reading(layer) else { return row([layer.layer.as_str(), "not measured"]).toned(tone) };
    let interval = number::interval(reading, Unit::Percent).unwrap_or_default();
    row([layer.layer.clone(), number::overhead(reading), interval]).toned(tone).with_bar([reading.value, 0.0], full_bar)
}

fn rest_row(explanation: &Explanation, full_bar: f64) -> Row {
    let rest = Reading::percent(explanation.unexplained_pct, Some(explanation.unexplained_ci95_pct));
    let mut unmeasured = explanation.layers.iter().filter(|layer| reading(layer).is_none());
    let holds_the_cause = unmeasured.any(|layer| is_cause(explanation, layer));
    let name = if holds_the_cause { "the rest, with that layer" } else { "unexplained" };
    let interval = number::interval(rest, Unit::Percent).unwrap_or_default();
    row([name.to_owned(), number::percent(rest.value), interval])
        .toned(Tone::Muted)
        .with_bar([0.0, rest.value], full_bar)
}

fn reading(layer: &LayerCost) -> Option<Reading> {
    Some(Reading::percent(layer.overhead_pct?, layer.ci95_pct))
}

fn is_cause(explanation: &Explanation, layer: &LayerCost) -> bool {
    explanation.cause.as_ref() == Some(&layer.layer)
}

fn is_costly(explanation: &Explanation, layer: &LayerCost) -> bool {
    let Some(reading) = reading(layer) else { return false };
    let is_surely_slower = reading.ci95.is_some_and(|[low, _]| low > 0.0);
    is_surely_slower && reading.value >= LEAST_SHARE_TO_ADVISE * explanation.overhead_pct.0
}

fn remedy(layer: &LayerCost) -> Fact {
    let price = if layer.price.is_empty() { String::new() } else { format!(" The price: {}.", layer.price) };
    fact(&layer.layer, format!("{}.{price}", layer.change))
}
