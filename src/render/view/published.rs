//! The published figures, labelled as such.

use crate::render::Report;
use crate::render::document::{Depth, Section, Table, figures, row, words};
use crate::render::published::{SOURCE, STUDIES};

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let rows = STUDIES
        .iter()
        .flat_map(|study| study.figures.iter().map(|each| row([each.what, each.figure]).under(study.conditions)));
    let tables = vec![Table::new([words("measurement"), figures("published")], rows)];
    let section = Section { tables, notes: vec![SOURCE.to_owned()], ..Section::new("Published figures", Depth::Main) };
    Vec::from_iter(report.published.then_some(section))
}
