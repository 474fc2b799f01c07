//! Why results have no figures.

use super::collect::{distinct, grouped};
use crate::record::{Record, Status};
use crate::render::document::{Depth, Section, fact};
use crate::render::report::Report;
use crate::render::text::{clip, join, list};

const LONGEST_CAUSE: usize = 600;

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let results = report.each(Record::results);
    let mut causes = Vec::new();
    for (record, result) in &results {
        let status = match result.status {
            Status::Measured => continue,
            Status::Denied => "denied",
            Status::Unavailable => "unavailable",
            Status::Failed => "failed",
        };
        let cause = clip(&join([result.reason.clone(), result.remedy.clone()], "; "), LONGEST_CAUSE);
        let fence = report.name(record, &result.fence);
        causes.push(((fence, status, cause), result.probe.as_str()));
    }

    let probe_count = distinct(results.iter().map(|(_, result)| &result.probe)).len();
    let mut section = Section::new("Without a figure", Depth::Main);
    for ((fence, status, cause), probes) in grouped(causes) {
        let status =
            if probes.len() < probe_count { format!("{status} on {}", list(probes)) } else { status.to_owned() };
        section.facts.push(fact(fence, join([Some(status), Some(cause)], ": ")));
    }
    vec![section]
}
