//! What each fence consisted of, and what differs inside it.

use super::each;
use crate::record::{CONTROL, FenceShape, GapKind, Record};
use crate::render::Report;
use crate::render::document::{Depth, Section, Table, fact, row, words};
use crate::render::text::clip;

const LONGEST_VALUE: usize = 300;

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let raised = |shape: &FenceShape| shape.fence != CONTROL && shape.shares_host_cpu.is_some();
    let section = |(record, shape): (&Record, &FenceShape)| {
        let mut facts = vec![fact("proof", shape.proof.join("; "))];
        facts.extend(shape.settings.iter().map(|(name, value)| fact(name, clip(value, LONGEST_VALUE))));
        facts.push(fact("left out", shape.left_out.join(", ")));
        let absent = shape.gaps.iter().filter(|gap| gap.kind == GapKind::Absent);
        facts
            .extend(absent.map(|gap| {
                fact(format!("no {}", gap.field.trim_end_matches("_bytes").replace('_', " ")), &gap.reason)
            }));
        let side = |value: &Option<String>| clip(value.as_deref().unwrap_or("none"), LONGEST_VALUE);
        let rows = shape.differences.iter().map(|each| row([each.what.clone(), side(&each.host), side(&each.inside)]));
        let table = Table::new([words("what differs"), words("on the host"), words("inside")], rows);
        // A user's own wrapper or jail promises nothing, so what it turned out to be is part of the answer.
        let is_users_own = shape.proof.is_empty() || !shape.left_out.is_empty();
        let depth = if is_users_own && !report.is_of_several() { Depth::Main } else { Depth::Appendix };
        Section {
            facts,
            tables: vec![table],
            ..Section::new(format!("Inside {}", report.name(record, &shape.fence)), depth)
        }
    };
    each(report, Record::shapes).filter(|(_, shape)| raised(shape)).map(section).collect()
}
