//! Slow fences taken apart.

use super::{cell, each, grouped};
use crate::record::{Explanation, LayerCost, Reading, Record, Unit};
use crate::render::chart::largest;
use crate::render::document::{Depth, Row, Section, Table, Tone, fact, figures, row, words};
use crate::render::text::list;
use crate::render::{Report, number};

fn explanations(record: &Record) -> &[Explanation] {
    record.fence.as_ref().map_or(&[], |run| &run.explanations)
}

fn reading(layer: &LayerCost) -> Option<Reading> {
    Some(Reading { value: layer.overhead_pct?.0, ci95: layer.ci95_pct.map(|ends| ends.map(|end| end.0)) })
}

/// One sentence for each fence.
pub(super) fn findings(record: &Record) -> impl Iterator<Item = String> {
    grouped(explanations(record).iter().map(|each| (&each.fence, each))).into_iter().map(|(fence, explanations)| {
        let causes = grouped(explanations.iter().map(|each| (each.cause.as_deref(), &each.probe)));
        let causes = causes.into_iter().map(|(cause, probes)| match cause {
            Some(cause) => format!("{cause} on {}", list(probes)),
            None => format!("not found on {}, where no measured layer carries half of it", list(probes)),
        });
        format!("The cause of {fence}'s cost: {}.", causes.collect::<Vec<_>>().join("; "))
    })
}

fn rest_row(explanation: &Explanation, full: f64) -> Row {
    let rest =
        Reading { value: explanation.unexplained_pct.0, ci95: Some(explanation.unexplained_ci95_pct.map(|end| end.0)) };
    let holds_the_cause = explanation
        .layers
        .iter()
        .any(|layer| reading(layer).is_none() && explanation.cause.as_ref() == Some(&layer.layer));
    let name = if holds_the_cause { "the rest, with that layer" } else { "unexplained" };
    row([name.to_owned(), number::percent(rest.value), number::interval(rest, Unit::Percent).unwrap_or_default()])
        .toned(Tone::Muted)
        .with_bar([0.0, rest.value], full)
}

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let all = || each(report, explanations);
    let rows = all().flat_map(|(record, explanation)| {
        let (fence, whole) = (report.name(record, &explanation.fence), explanation.overhead_pct.0);
        let title = format!("{fence} on {}: {}", explanation.probe, number::percent(whole));
        let full = largest(explanation.layers.iter().filter_map(reading).map(|reading| reading.value)).max(whole);
        let layers = explanation.layers.iter().map(move |layer| {
            let reading = reading(layer);
            let interval = reading.and_then(|reading| number::interval(reading, Unit::Percent)).unwrap_or_default();
            let overhead = reading.map_or("not measured".to_owned(), number::overhead);
            row([layer.layer.clone(), overhead, interval])
                .toned(if explanation.cause.as_ref() == Some(&layer.layer) { Tone::Up } else { Tone::Plain })
                .with_bar([reading.map_or(0.0, |reading| reading.value), 0.0], full)
        });
        layers.chain([rest_row(explanation, full)]).map(move |row| row.under(&title))
    });
    let table = Table::new([words("layer"), figures("alone"), figures("95% interval")], rows);
    let layers = || all().flat_map(|(_, explanation)| explanation.layers.iter().map(move |layer| (explanation, layer)));
    let unmeasured = layers().filter_map(|(_, layer)| Some(format!("{}: {}.", layer.layer, layer.reason.as_ref()?)));
    let stand_ins = layers().filter_map(|(explanation, layer)| {
        Some(format!("{}'s {} was timed with {}.", explanation.fence, layer.layer, layer.stand_in.as_ref()?))
    });

    // A layer that could not be raised alone is the suspect where no other carries the cost.
    let suspects = layers().filter(|(explanation, layer)| match &explanation.cause {
        Some(cause) => *cause == layer.layer,
        None => reading(layer).is_none_or(|reading| reading.ci95.is_some_and(|[low, _]| low > 0.0)),
    });
    let remedies = suspects.map(|(_, layer)| {
        let price = cell(Some(&layer.price).filter(|price| !price.is_empty()), |price| format!(" The price: {price}."));
        fact(&layer.layer, format!("{}.{price}", layer.change))
    });
    vec![
        Section {
            tables: vec![table],
            notes: super::distinct(unmeasured.chain(stand_ins)),
            ..Section::new("Where the cost comes from", Depth::Main)
        },
        Section { facts: super::distinct(remedies), ..Section::new("What you can change", Depth::Main) },
    ]
}
