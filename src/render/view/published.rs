//! The published figures, labelled as such.

use crate::render::document::{Depth, Section, Table, figures, row, words};
use crate::render::published::{SOURCE, STUDIES};
use crate::render::report::Report;

pub(super) fn sections(report: &Report) -> Vec<Section> {
    if !report.published {
        return Vec::new();
    }
    let mut rows = Vec::new();
    for study in STUDIES {
        rows.extend(study.figures.iter().map(|each| row([each.what, each.figure]).under(study.conditions)));
    }
    let table = Table::new([words("measurement"), figures("published")], rows);
    vec![Section {
        notes: vec![SOURCE.to_owned()],
        ..Section::of_table("Published figures, which isoprof only quotes", Depth::Main, table)
    }]
}
