//! Limits on a record's figures, or on their growth.

use serde::Serialize;

use super::diff::{Change, Diff};
use super::{CONTROL, Comparison, GapKind, Quantity, Reading, Record, Status, Unit};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Budget {
    /// As it was typed.
    pub text: String,
    pub quantity: Quantity,
    pub limit: f64,
    /// The quantity's own unit, or `Percent` for growth as a share of the old figure.
    pub unit: Unit,
}

/// One budget held against one figure.
#[derive(Debug, Serialize)]
pub(crate) struct Check {
    pub budget: String,
    /// A parcel, a fence, or a fence and a probe.
    pub subject: String,
    pub outcome: Outcome,
    pub limit: f64,
    pub unit: Unit,
    pub figure: Option<Reading>,
    /// Why it could not be checked.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    Passed,
    Exceeded,
    Unchecked,
}

/// A subject with its figure, or the reason that it has none.
type Finding = (String, Result<Reading, String>);

impl Budget {
    pub fn check(&self, record: &Record) -> Vec<Check> {
        self.judge_all(self.findings(record), record.partial)
    }

    fn findings(&self, record: &Record) -> Vec<Finding> {
        match self.quantity {
            Quantity::Overhead => results_asked_for(record).map(overhead).collect(),
            Quantity::ColdStart => cold_starts(record),
            quantity => Vec::from_iter(record.parcels.iter().map(|parcel| {
                let figure = quantity.of(parcel).map(|figure| Reading::exact(figure as f64));
                (parcel.name.clone(), figure.map_err(str::to_owned))
            })),
        }
    }

    pub fn check_growth(&self, diff: &Diff, new: &Record) -> Vec<Check> {
        let of_fences = Quantity::OF_FENCES.contains(&self.quantity);
        let held = |change: &&Change| change.quantity == self.quantity && !(of_fences && change.subject == CONTROL);
        let findings = diff
            .changes
            .iter()
            .filter(held)
            .map(|change| (subject(&change.subject, change.probe.as_deref()), self.growth(change)));
        let mut findings: Vec<_> = findings.collect();
        // What has a figure in neither record is in no change, and still was asked for.
        for (subject, figure) in self.findings(new) {
            if of_fences && figure.is_err() && findings.iter().all(|(known, _)| *known != subject) {
                findings.push((subject, figure));
            }
        }
        self.judge_all(findings, diff.partial)
    }

    fn growth(&self, change: &Change) -> Result<Reading, String> {
        let (old, growth) = change.old.zip(change.growth).ok_or_else(|| change.reason.clone().unwrap_or_default())?;
        match self.unit {
            Unit::Percent if growth.value == 0.0 => Ok(Reading::exact(0.0)),
            Unit::Percent if old.value == 0.0 => Err("growth from zero has no percentage".to_owned()),
            Unit::Percent => Ok(Reading::exact(growth.value * 100.0 / old.value)),
            _ => Ok(growth),
        }
    }

    fn judge_all(&self, mut findings: Vec<Finding>, partial: bool) -> Vec<Check> {
        if partial {
            findings.push(("the run".to_owned(), Err("it was interrupted".to_owned())));
        } else if findings.is_empty() {
            findings.push(("the run".to_owned(), Err(format!("it has no {} figure", self.quantity.name()))));
        }
        findings.into_iter().map(|(subject, figure)| self.judge(subject, figure)).collect()
    }

    fn judge(&self, subject: String, figure: Result<Reading, String>) -> Check {
        // Noise alone must not fail a build, so an overhead is judged by the low end of its interval.
        let judged = figure.clone().and_then(|figure| match (self.quantity, figure.ci95) {
            (Quantity::Overhead, Some([low, _])) => Ok(low),
            (Quantity::Overhead, None) => Err("it has no interval; use the paired protocol".to_owned()),
            _ => Ok(figure.value),
        });
        let outcome = match judged {
            Ok(value) if value <= self.limit => Outcome::Passed,
            Ok(_) => Outcome::Exceeded,
            Err(_) => Outcome::Unchecked,
        };
        let (budget, limit, unit) = (self.text.clone(), self.limit, self.unit);
        Check { budget, subject, outcome, limit, unit, figure: figure.ok(), reason: judged.err() }
    }
}

/// Leaves out the control, and default fences that the machine lacks.
fn results_asked_for(record: &Record) -> impl Iterator<Item = &Comparison> {
    let is_default = |fence: &str| record.shapes().iter().any(|shape| shape.fence == fence && !shape.requested);
    record.results().iter().filter(move |result| match result.status {
        _ if result.fence == CONTROL => false,
        Status::Measured | Status::Failed => true,
        Status::Unavailable => !is_default(&result.fence),
        Status::Denied => false,
    })
}

fn overhead(result: &Comparison) -> Finding {
    let figure = Reading::overhead(result).ok_or_else(|| result.reason.clone().unwrap_or_default());
    (subject(&result.fence, Some(&result.probe)), figure)
}

fn cold_starts(record: &Record) -> Vec<Finding> {
    let starts = record.cold_starts().iter().filter(|start| start.fence != CONTROL);
    let mut findings: Vec<_> = starts.map(|start| (start.fence.clone(), Ok(Reading::cold_start(start)))).collect();
    let run_gaps = record.fence.iter().flat_map(|run| &run.gaps);
    for gap in run_gaps.filter(|gap| gap.field == "cold_start" && gap.kind != GapKind::Note) {
        findings.push(("the run".to_owned(), Err(gap.reason.clone())));
    }
    for result in results_asked_for(record) {
        if findings.iter().all(|(fence, _)| *fence != result.fence) {
            let reason = result.reason.as_deref().unwrap_or("its cold start was not measured");
            findings.push((result.fence.clone(), Err(reason.to_owned())));
        }
    }
    findings
}

fn subject(name: &str, probe: Option<&str>) -> String {
    probe.map_or_else(|| name.to_owned(), |probe| format!("{name} on {probe}"))
}
