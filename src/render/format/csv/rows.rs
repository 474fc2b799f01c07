//! The kinds of row in the CSV table.

use serde::Serialize;
use serde_json::{Value, json};

use crate::compare::{Diff, Growth, Quantity, Reading, Unit};
use crate::record::{Gap, Parcel, Record, Service, Tail};
use crate::render::published::STUDIES;
use crate::render::report::Report;
use crate::render::view;

/// Columns and their values. Rows of one kind have the same columns.
pub(super) type Row = Vec<(&'static str, Value)>;

macro_rules! row {
    ($($column:ident: $value:expr),* $(,)?) => { vec![$((stringify!($column), json!($value))),*] };
}

pub(super) fn of(report: &Report) -> Vec<Row> {
    let mut rows = match report.diff {
        Some(diff) => diff_rows(diff),
        None => report.records.iter().flat_map(|record| record_rows(record)).collect(),
    };
    for check in report.checks {
        let budget = row![kind: "budget", name: check.subject, budget: check.budget, status: check.outcome,
            unit: check.unit, limit: whole(check.limit), reason: check.reason];
        rows.push([budget, reading("value", check.figure)].concat());
    }
    if report.published {
        for study in STUDIES {
            for figure in study.figures {
                rows.push(row![kind: "published", name: figure.what, value: figure.figure, machine: study.conditions,
                    source: study.source]);
            }
        }
    }
    rows
}

fn diff_rows(diff: &Diff) -> Vec<Row> {
    let mut rows = Vec::new();
    for change in &diff.changes {
        let old = change.old.map(|reading| whole(reading.value));
        let new = change.new.map(|reading| whole(reading.value));
        let sides = row![kind: "change", name: change.subject, probe: change.probe, quantity: change.quantity,
            unit: change.quantity.unit(), old: old, new: new];
        let outcome = row![moved: change.moved, reason: change.reason, partial: diff.partial];
        let service = change.service.as_ref().map_or(Vec::new(), |service| row![service: service]);
        rows.push([sides, service, reading("growth", change.growth), outcome].concat());
    }
    for package in &diff.packages {
        let growth = package.growth_bytes.map(|bytes| whole(bytes as f64));
        rows.push(row![kind: "package", name: package.name, parcel: package.parcel, old: package.old_version,
            new: package.new_version, growth: growth, partial: diff.partial]);
    }
    rows.extend(diff.growth.iter().flat_map(growth_rows).map(|row| [row, row![partial: diff.partial]].concat()));
    rows
}

fn growth_rows(growth: &Growth) -> Vec<Row> {
    let bytes = |bytes: i128| whole(bytes as f64);
    let mut rows = Vec::new();
    for (kind, account) in [("by_package", &growth.by_package), ("by_directory", &growth.by_directory)] {
        let Some(account) = account else { continue };
        for share in &account.items {
            rows.push(row![kind: kind, name: share.name, parcel: growth.parcel, part: share.part,
                ecosystem: share.ecosystem, unit: Unit::Bytes, growth: bytes(share.growth_bytes)]);
        }
        rows.push(row![kind: kind, parcel: growth.parcel, part: "remainder", unit: Unit::Bytes,
            growth: bytes(account.remainder_bytes)]);
    }
    for layer in growth.by_layer.iter().flatten() {
        let figures = [
            (Quantity::Download, layer.download_bytes),
            (Quantity::Installed, layer.installed_bytes),
            (Quantity::Hidden, layer.hidden_bytes),
        ];
        for (quantity, figure) in figures {
            rows.push(row![kind: "by_layer", name: layer.instruction, parcel: growth.parcel, quantity: quantity,
                old_layer: layer.old_layer, new_layer: layer.new_layer, unit: Unit::Bytes, growth: figure.map(bytes)]);
        }
    }
    rows
}

fn record_rows(record: &Record) -> Vec<Row> {
    let mut rows = fence_rows(record);
    rows.extend(record.services.iter().flat_map(service_rows));
    rows.extend(record.parcels.iter().map(parcel_row));
    rows.extend(record.parcels.iter().flat_map(content_rows));
    rows.extend(record.parcels.iter().flat_map(base_rows));
    // Elsewhere the `machine` column is all that is said of the machine.
    if record.is_of_machine() {
        rows.extend(host_rows(record));
    }
    let label = if record.label.is_some() { row![record: record.label] } else { Vec::new() };
    let conditions = row![partial: record.partial, machine: view::machine_conditions(record)];
    rows.into_iter().map(|row| [label.clone(), row, conditions.clone()].concat()).collect()
}

fn fence_rows(record: &Record) -> Vec<Row> {
    let Some(run) = &record.fence else { return Vec::new() };
    let mut rows = Vec::new();
    for result in &run.results {
        let [low, high] = ends(result.ci95_pct);
        rows.push(row![kind: "result", fence: result.fence, probe: result.probe, status: result.status,
            host_ns: result.host_ns, fenced_ns: result.fenced_ns, overhead_pct: result.overhead_pct, ci95_low_pct: low,
            ci95_high_pct: high, verdict: result.verdict, protocol: run.protocol, reason: result.reason]);
    }
    for result in &run.results {
        let Some(first) = result.first_run else { continue };
        let [low, high] = first.ci95_pct;
        rows.push(row![kind: "first_run", fence: result.fence, probe: result.probe, host_ns: first.host_ns,
            fenced_ns: first.fenced_ns, overhead_pct: first.overhead_pct, ci95_low_pct: low, ci95_high_pct: high]);
    }
    for start in &run.cold_start {
        let [low, high] = ends(start.ci95_ms);
        rows.push(row![kind: "cold_start", fence: start.fence, median_ms: start.median_ms, ci95_low_ms: low,
            ci95_high_ms: high]);
    }
    if let Some(baseline) = &run.baseline {
        for row in &mut rows {
            row.extend(row![baseline: baseline]);
        }
    }
    rows
}

/// One row for each figure of each fence.
fn service_rows(service: &Service) -> Vec<Row> {
    let mut rows = Vec::new();
    for result in &service.results {
        let mut figures = Vec::new();
        for (name, cost) in [("latency", result.latency), ("cpu", result.cpu), ("client", result.client)] {
            let Some(cost) = cost else { continue };
            let sides = row![baseline_ns: cost.baseline_ns, fenced_ns: cost.fenced_ns, verdict: cost.verdict];
            figures.push((name, Unit::Percent, Some(Reading::cost(cost)), sides));
        }
        if let Some(rates) = result.throughput {
            let sides = row![baseline_rps: rates.baseline_rps, fenced_rps: rates.fenced_rps, verdict: rates.verdict];
            figures.push((
                "throughput",
                Unit::Percent,
                Some(Reading::percent(rates.change_pct, Some(rates.ci95_pct))),
                sides,
            ));
        }
        if let Some(Tail { rate_rps, baseline, fenced }) = result.tail {
            let p50 = ("p50", baseline.p50_ns, fenced.p50_ns, fenced.p50_ci95_ns);
            for (name, baseline, fenced, ci95) in [p50, ("p99", baseline.p99_ns, fenced.p99_ns, fenced.p99_ci95_ns)] {
                let sides = row![baseline_ns: baseline, fenced_ns: fenced, rate_rps: rate_rps];
                figures.push((name, Unit::Ms, Some(Reading::nanos(fenced, ci95)), sides));
            }
        }
        for quantity in [Quantity::FirstResponse, Quantity::Memory] {
            let figure = quantity.of_a_service(result);
            figures.push((quantity.name(), quantity.unit(), figure.ok(), row![reason: figure.err()]));
        }
        if let Some(crowd) = result.instances {
            let all_answered = Reading::millis(crowd.all_answered_ms, Some(crowd.all_answered_ci95_ms));
            let next = Reading::bytes(crowd.next_bytes, Some(crowd.next_ci95_bytes));
            figures.push(("all-answered", Unit::Ms, Some(all_answered), row![instances: crowd.count]));
            figures.push(("next-instance", Unit::Bytes, Some(next), row![instances: crowd.count]));
        }
        for (name, unit, figure, more) in figures {
            let subject = row![kind: "service", service: service.name(), fence: result.fence, baseline: service.baseline,
                status: result.status, errors: result.errors, quantity: name, unit: unit];
            rows.push([subject, reading("value", figure), more].concat());
        }
    }
    if service.results.is_empty() {
        rows.push(row![kind: "service", service: service.name(), gaps: gaps(&service.gaps)]);
    }
    rows
}

fn parcel_row(parcel: &Parcel) -> Row {
    let [download, installed, packages, executables] = Quantity::OF_PARCELS.map(|quantity| quantity.of(parcel).ok());
    let needed_bytes = parcel.needed.as_ref().map(|needed| needed.bytes);
    let needed_packages = parcel.needed.as_ref().and_then(|needed| needed.packages);
    let weights = row![kind: "parcel", name: parcel.name, platform: parcel.platform, download_bytes: download,
        installed_bytes: installed, packages: packages, executables: executables, needed_bytes: needed_bytes,
        needed_packages: needed_packages, digest: parcel.digest, gaps: gaps(&parcel.gaps)];
    let Some(used) = &parcel.used else { return weights };
    let slim = used.slim.as_ref();
    let observed = row![used_bytes: used.bytes, used_packages: used.packages, proven: used.proven,
        slim_download_bytes: slim.map(|slim| slim.download_bytes), slim_digest: slim.map(|slim| &slim.digest)];
    [weights, observed].concat()
}

fn base_rows(parcel: &Parcel) -> Vec<Row> {
    let Some(base) = &parcel.base else { return Vec::new() };
    let mut rows = Vec::new();
    for (kind, weight) in [("with_base", parcel.with_base), ("above_base", parcel.above_base)] {
        let weight = weight.unwrap_or_default();
        rows.push(row![kind: kind, parcel: parcel.name, base: base.name, base_inferred: base.inferred,
            download_bytes: weight.download_bytes, installed_bytes: weight.installed_bytes, packages: weight.packages]);
    }
    rows
}

fn content_rows(parcel: &Parcel) -> Vec<Row> {
    let mut rows = Vec::new();
    for layer in &parcel.layers {
        rows.push(row![kind: "layer", parcel: parcel.name, digest: layer.digest, download_bytes: layer.download_bytes,
            file_bytes: layer.file_bytes, hidden_bytes: layer.hidden_bytes, instruction: layer.instruction]);
    }
    for package in parcel.package_items() {
        rows.push(row![kind: "package", parcel: parcel.name, name: package.name, version: package.version,
            download_bytes: package.download_bytes, installed_bytes: package.installed_bytes,
            reship_bytes: package.reship_bytes, needed: package.needed]);
    }
    for package in parcel.language_packages.iter().flat_map(|packages| &packages.items) {
        rows.push(row![kind: "language_package", parcel: parcel.name, name: package.name, version: package.version,
            installed_bytes: package.installed_bytes, ecosystem: package.ecosystem, path: package.path]);
    }
    for advice in parcel.advice.iter().flatten() {
        rows.push(row![kind: "advice", parcel: parcel.name, name: advice.name, installed_bytes: advice.bytes,
            remedy: advice.change]);
    }
    for file in parcel.hidden.iter().flat_map(|hidden| &hidden.largest) {
        rows.push(row![kind: "hidden_file", parcel: parcel.name, path: file.path, hidden_bytes: file.bytes]);
    }
    rows
}

fn host_rows(record: &Record) -> Vec<Row> {
    let mut rows = Vec::new();
    for fact in view::machine_facts(record) {
        rows.push(row![kind: "host", name: fact.name, value: fact.text]);
    }
    for (name, state) in &record.host.mitigations {
        rows.push(row![kind: "mitigation", name: name, value: state]);
    }
    for warning in &record.host.warnings {
        rows.push(row![kind: "warning", reason: warning.condition, remedy: warning.remedy]);
    }
    for offer in &record.offers {
        rows.push(row![kind: "offer", name: offer.fence, value: offer.available, reason: offer.reason,
            remedy: offer.remedy]);
    }
    rows
}

fn reading(column: &'static str, reading: Option<Reading>) -> Row {
    let value = reading.map(|reading| whole(reading.value));
    let [low, high] = ends(reading.and_then(|reading| reading.ci95));
    vec![(column, json!(value)), ("ci95_low", json!(low)), ("ci95_high", json!(high))]
}

fn ends<T: Serialize>(interval: Option<[T; 2]>) -> [Option<T>; 2] {
    interval.map_or([None, None], |ends| ends.map(Some))
}

/// Bytes and counts are written without a decimal point.
fn whole(value: f64) -> Value {
    if value == value as i64 as f64 { json!(value as i64) } else { json!(value) }
}

fn gaps(gaps: &[Gap]) -> String {
    gaps.iter().map(|gap| format!("{}: {}", gap.field, gap.reason)).collect::<Vec<_>>().join(" / ")
}
