//! What each fence costs a service.

use super::{machine, service_answer};
use crate::compare::{Quantity, Reading, Unit};
use crate::record::{Cost, Crowd, Percentiles, Record, Service, ServiceResult, Status, Throughput, Verdict};
use crate::render::chart::{Axis, Chart, ChartRow, Ink, LINEAR_WITHIN_PCT, Mark, largest};
use crate::render::document::{Depth, Row, Section, Table, Tone, cell, fact, figures, row, words};
use crate::render::number;
use crate::render::report::Report;
use crate::render::text::{clip, join};

const LONGEST_CAUSE: usize = 900;

/// A figure that is a time on both sides, and what it is the time of.
type CostOf = (fn(&ServiceResult) -> Option<Cost>, &'static str);
const LATENCY: CostOf = (|result| result.latency, "latency: one request at a time");
const CLIENT: CostOf = (|result| result.client, "client: one run of the load command");
const CPU: CostOf = (|result| result.cpu, "processor time: the service and its fence");

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let views =
        report.each(|record| &record.services).into_iter().map(|(record, service)| View { report, record, service });
    views.flat_map(|view| [view.costs(), view.tail(), view.holdings(), view.unmeasured()]).collect()
}

struct View<'a> {
    report: &'a Report<'a>,
    record: &'a Record,
    service: &'a Service,
}

impl View<'_> {
    fn title(&self, topic: &str) -> String {
        format!("{}: {topic}", self.report.name(self.record, &service_answer::heading(self.service)))
    }

    fn costs(&self) -> Section {
        let topic = format!("cost over {}", service_answer::baseline(self.service));
        let mut section = Section::new(self.title(&topic), Depth::Main);
        let mut rows = Vec::new();
        for (of, heading) in [LATENCY, CLIENT, CPU] {
            let costs: Vec<_> = self.service.results.iter().filter_map(|result| Some((result, of(result)?))).collect();
            rows.extend(costs.iter().map(|(result, cost)| cost_row(result, *cost).under(heading)));
            section.charts.push(self.cost_chart(heading, &costs));
        }
        let rates = self.service.results.iter().filter_map(|result| Some(throughput_row(result, result.throughput?)));
        rows.extend(rates.map(|row| row.under("throughput: requests a second")));
        let columns = [
            words("fence"),
            figures("baseline"),
            figures("fenced"),
            figures("change"),
            figures("95% interval"),
            words("verdict"),
        ];
        section.tables.push(Table::new(columns, rows));
        section
    }

    fn cost_chart(&self, heading: &str, costs: &[(&ServiceResult, Cost)]) -> Chart {
        let control = costs.iter().find(|(result, _)| result.is_control());
        let noise = control.map(|(_, cost)| largest(cost.ci95_pct.map(|end| end.0.abs()))).map(|reach| [-reach, reach]);
        let point = |(result, cost): &(&ServiceResult, Cost)| {
            let reading = Reading::cost(*cost);
            let mark = Mark::Point { ink: tone(result, Some(cost.verdict)).ink(), reading, noise };
            ChartRow { label: result.fence.clone(), value: number::with_interval(reading, Unit::Percent), mark }
        };
        let baseline = service_answer::baseline(self.service);
        let time = cell(control, |(_, cost)| format!(", which takes {}", number::nanos(cost.baseline_ns)));
        let method = format!(
            "Overhead of {} over {baseline}{time}, by paired runs with 95% intervals; log scale beyond {LINEAR_WITHIN_PCT}%.",
            service_answer::short_name(self.service)
        );
        let axis = Axis::of_overheads(costs.iter().flat_map(|(_, cost)| Reading::cost(*cost).ends()));
        let legend = [
            (Ink::Up, "slower"),
            (Ink::Down, "faster"),
            (Ink::Neutral, "same or inconclusive"),
            (Ink::Noise, "noise floor"),
        ];
        let conditions = machine::caption(self.report, &method);
        let chart = Chart {
            title: heading.to_owned(),
            conditions,
            axis,
            legend: Vec::new(),
            rows: costs.iter().map(point).collect(),
        };
        chart.with_legend(&legend)
    }

    fn tail(&self) -> Section {
        let (mut rows, mut points) = (Vec::new(), Vec::new());
        for result in &self.service.results {
            let Some(tail) = result.tail else { continue };
            let rate = number::rate(tail.rate_rps);
            let mut sides = vec![(result.fence.as_str(), tail.fenced, Ink::Main)];
            if !result.is_control() {
                sides.push(("its baseline", tail.baseline, Ink::Neutral));
            }
            for (name, percentiles, ink) in sides {
                let [p50, p99] = readings(percentiles).map(|reading| number::with_interval(reading, Unit::Ms));
                let is_muted = result.is_control() || ink == Ink::Neutral;
                let tone = if is_muted { Tone::Muted } else { Tone::Plain };
                rows.push(row([name.to_owned(), rate.clone(), p50, p99.clone()]).toned(tone));
                let reading =
                    Reading { value: percentiles.p99_ns.0, ci95: Some(percentiles.p99_ci95_ns.map(|end| end.0)) };
                let mark = Mark::Point { ink: if is_muted { Ink::Neutral } else { ink }, reading, noise: None };
                points.push((reading, ChartRow { label: format!("{name} at {rate} a second"), value: p99, mark }));
            }
        }
        let table = Table::new([words("fence"), figures("rate"), figures("p50"), figures("p99")], rows);
        let mut section = Section::of_table(self.title("latency at a fixed rate"), Depth::Main, table);
        let method = "Each request is timed from when it was due, with 95% intervals; log scale. \
                      The rates differ, so compare a fence with its own baseline.";
        section.charts.push(Chart {
            title: "p99: the time that one request in a hundred exceeds".to_owned(),
            conditions: machine::caption(self.report, method),
            axis: Axis::of_times(points.iter().flat_map(|(reading, _)| reading.ends())),
            legend: Vec::new(),
            rows: points.into_iter().map(|(_, point)| point).collect(),
        });
        section
    }

    fn holdings(&self) -> Section {
        let (mut alone, mut together) = (Vec::new(), Vec::new());
        for result in self.service.results.iter().filter(|result| result.status == Status::Measured) {
            let name = if result.is_control() {
                format!("{} (baseline)", self.service.baseline)
            } else {
                result.fence.clone()
            };
            let [start, memory] = [Quantity::FirstResponse, Quantity::Memory].map(|quantity| {
                cell(quantity.of_a_service(result).ok(), |it| number::with_interval(it, quantity.unit()))
            });
            alone.push(row([name.clone(), start, memory]).toned(tone(result, None)));
            together.extend(result.instances.map(|crowd| crowd_row(name, crowd).toned(tone(result, None))));
        }
        let mut section = Section::new(self.title("start and memory"), Depth::Main);
        section.tables = vec![
            Table::new([words("fence"), figures("first response"), figures("memory")], alone),
            Table::new([words("fence"), figures("all answered"), figures("memory"), figures("one more")], together),
        ];
        section
    }

    fn unmeasured(&self) -> Section {
        let mut section = Section::new(self.title("without a figure"), Depth::Main);
        let control = self.service.results.iter().find(|result| result.is_control());
        for result in &self.service.results {
            let repeats_the_control =
                !result.is_control() && control.is_some_and(|control| control.reason == result.reason);
            if result.status != Status::Measured && !repeats_the_control {
                let status = if result.status == Status::Unavailable { "unavailable" } else { "failed" };
                let cause = clip(&join([result.reason.clone(), result.remedy.clone()], "; "), LONGEST_CAUSE);
                section.facts.push(fact(&result.fence, format!("{status}: {cause}")));
            }
        }
        section
    }
}

fn readings(percentiles: Percentiles) -> [Reading; 2] {
    let Percentiles { p50_ns, p50_ci95_ns, p99_ns, p99_ci95_ns } = percentiles;
    [Reading::nanos(p50_ns, p50_ci95_ns), Reading::nanos(p99_ns, p99_ci95_ns)]
}

fn tone(result: &ServiceResult, verdict: Option<Verdict>) -> Tone {
    match verdict {
        _ if result.is_control() => Tone::Muted,
        Some(Verdict::Slower) => Tone::Up,
        Some(Verdict::Faster) => Tone::Down,
        _ => Tone::Plain,
    }
}

fn change_row(result: &ServiceResult, sides: [String; 2], change: Reading, verdict: Option<Verdict>) -> Row {
    let word = match verdict {
        Some(Verdict::Slower) => "slower",
        Some(Verdict::Faster) => "faster",
        Some(Verdict::Same) => "same",
        Some(Verdict::Inconclusive) => "inconclusive",
        None => "lower bounds",
    };
    let [baseline, fenced] = sides;
    let interval = number::interval(change, Unit::Percent).unwrap_or_default();
    row([result.fence.clone(), baseline, fenced, number::overhead(change), interval, word.to_owned()])
        .toned(tone(result, verdict))
}

fn cost_row(result: &ServiceResult, cost: Cost) -> Row {
    change_row(result, [cost.baseline_ns, cost.fenced_ns].map(number::nanos), Reading::cost(cost), Some(cost.verdict))
}

fn throughput_row(result: &ServiceResult, throughput: Throughput) -> Row {
    let change = Reading::percent(throughput.change_pct, Some(throughput.ci95_pct));
    change_row(result, [throughput.baseline_rps, throughput.fenced_rps].map(number::rate), change, throughput.verdict)
}

fn crowd_row(name: String, crowd: Crowd) -> Row {
    let all_answered = Reading::millis(crowd.all_answered_ms, Some(crowd.all_answered_ci95_ms));
    let next = Reading::bytes(crowd.next_bytes, Some(crowd.next_ci95_bytes));
    let cells = [
        name,
        number::with_interval(all_answered, Unit::Ms),
        number::bytes(crowd.total_bytes),
        number::with_interval(next, Unit::Bytes),
    ];
    row(cells).under(format!("{} instances, started one after another", crowd.count))
}
