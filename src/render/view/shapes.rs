//! What each fence consisted of, and what differs inside it.

use super::names::reference;
use crate::record::{Difference, FenceShape, GapKind, Record};
use crate::render::document::{Depth, Fact, Row, Section, Table, fact, row, words};
use crate::render::report::Report;
use crate::render::text::clip;

const LONGEST_VALUE: usize = 300;

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let mut sections = Vec::new();
    for (record, service) in report.each(|record| &record.services) {
        for shape in service.fences.iter().filter(|shape| shape.shares_host_cpu.is_some()) {
            let fence = if shape.is_control() { &service.baseline } else { &shape.fence };
            let title = format!("Around {} in {fence}", report.name(record, &clip(service.name(), LONGEST_VALUE)));
            sections.push(Section { facts: facts(shape), ..Section::new(title, Depth::Appendix) });
        }
    }
    for (record, shape) in report.each(Record::shapes) {
        let was_raised = shape.shares_host_cpu.is_some();
        let is_the_host = shape.is_control() && record.baseline().is_none();
        if is_the_host || !was_raised {
            continue;
        }
        // A user's own wrapper or jail promises nothing, so what it turned out to be is part of the answer.
        let is_users_own = shape.proof.is_empty() || !shape.left_out.is_empty();
        let depth = if is_users_own && !report.is_of_several() { Depth::Main } else { Depth::Appendix };
        let other_side = if record.baseline().is_some() { "in the baseline" } else { "on the host" };
        let columns = [words("what differs"), words(other_side), words("inside")];
        let table = Table::new(columns, shape.differences.iter().map(difference_row));
        let name = if shape.is_control() { reference(record.baseline()) } else { shape.fence.clone() };
        let title = format!("Inside {}", report.name(record, &name));
        sections.push(Section { facts: facts(shape), ..Section::of_table(title, depth, table) });
    }
    sections
}

fn facts(shape: &FenceShape) -> Vec<Fact> {
    let mut facts = vec![fact("proof", shape.proof.join("; "))];
    for (name, value) in &shape.settings {
        facts.push(fact(name, clip(value, LONGEST_VALUE)));
    }
    for departure in shape.runtime.iter().flat_map(|runtime| &runtime.departures) {
        facts.push(fact("not its default", clip(departure, LONGEST_VALUE)));
    }
    facts.push(fact("left out", shape.left_out.join(", ")));
    for gap in shape.gaps.iter().filter(|gap| gap.kind == GapKind::Absent) {
        let figure = gap.field.trim_end_matches("_bytes").replace('_', " ");
        facts.push(fact(format!("no {figure}"), &gap.reason));
    }
    facts
}

fn difference_row(difference: &Difference) -> Row {
    let side = |value: &Option<String>| clip(value.as_deref().unwrap_or("none"), LONGEST_VALUE);
    row([difference.what.clone(), side(&difference.host), side(&difference.inside)])
}
