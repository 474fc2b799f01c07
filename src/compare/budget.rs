//! Limits on a record's figures, or on their growth.

use serde::Serialize;

use super::diff::{Change, Diff};
use super::quantity::{Quantity, Reading, Unit};
use crate::record::{Comparison, Field, Gap, GapKind, Parcel, Record, Service, ServiceResult, Status};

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
struct Finding {
    subject: String,
    figure: Result<Reading, String>,
}

impl Finding {
    fn unknown(subject: &str, reason: &str) -> Self {
        Self { subject: subject.to_owned(), figure: Err(reason.to_owned()) }
    }
}

/// The subject of a finding that concerns no one parcel or fence.
const WHOLE_RUN: &str = "the run";

impl Budget {
    pub fn check(&self, record: &Record) -> Vec<Check> {
        self.judge_all(self.findings(record), record.partial, self.quantity.is_overhead())
    }

    pub fn check_growth(&self, diff: &Diff, new: &Record) -> Vec<Check> {
        let mut findings = Vec::new();
        for change in &diff.changes {
            if change.quantity == self.quantity && !change.is_control() {
                let subject = subject(&change.subject, change.probe.as_deref().or(change.service.as_deref()));
                findings.push(Finding { subject, figure: self.growth(change) });
            }
        }
        // A timing that neither record has is in no change, and still was asked for.
        if self.quantity.is_timing() {
            for finding in self.findings(new) {
                if finding.figure.is_err() && !has_subject(&findings, &finding.subject) {
                    findings.push(finding);
                }
            }
        }
        self.judge_all(findings, diff.partial, self.quantity.is_timing())
    }

    fn findings(&self, record: &Record) -> Vec<Finding> {
        match self.quantity {
            Quantity::Overhead => results_asked_for(record).map(overhead).collect(),
            Quantity::ColdStart => cold_starts(record),
            quantity if quantity.is_of_a_service() => {
                record.services.iter().flat_map(|service| served(service, quantity)).collect()
            }
            quantity => record.parcels.iter().map(|parcel| weight(parcel, quantity)).collect(),
        }
    }

    fn growth(&self, change: &Change) -> Result<Reading, String> {
        let (Some(old), Some(growth)) = (change.old, change.growth) else {
            return Err(change.reason.clone().unwrap_or_default());
        };
        match self.unit {
            Unit::Percent if growth.value == 0.0 => Ok(Reading::exact(0.0)),
            Unit::Percent if old.value == 0.0 => Err("growth from zero has no percentage".to_owned()),
            Unit::Percent => {
                let share = |amount: f64| amount * 100.0 / old.value;
                Ok(Reading { value: share(growth.value), ci95: growth.ci95.map(|ends| ends.map(share)) })
            }
            _ => Ok(growth),
        }
    }

    /// Noise alone must not fail a build, so a difference between two measurements is judged `by_low_end` of its interval.
    fn judge_all(&self, mut findings: Vec<Finding>, partial: bool, by_low_end: bool) -> Vec<Check> {
        if partial {
            findings.push(Finding::unknown(WHOLE_RUN, "it was interrupted"));
        } else if findings.is_empty() {
            findings.push(Finding::unknown(WHOLE_RUN, &format!("it has no {} figure", self.quantity.name())));
        }
        findings.into_iter().map(|finding| self.judge(finding, by_low_end)).collect()
    }

    fn judge(&self, finding: Finding, by_low_end: bool) -> Check {
        let judged = finding.figure.clone().and_then(|figure| self.value_to_judge(figure, by_low_end));
        let outcome = match judged {
            Ok(value) if value <= self.limit => Outcome::Passed,
            Ok(_) => Outcome::Exceeded,
            Err(_) => Outcome::Unchecked,
        };
        Check {
            budget: self.text.clone(),
            subject: finding.subject,
            outcome,
            limit: self.limit,
            unit: self.unit,
            figure: finding.figure.ok(),
            reason: judged.err(),
        }
    }

    fn value_to_judge(&self, figure: Reading, by_low_end: bool) -> Result<f64, String> {
        match figure.ci95 {
            Some([low, _]) if by_low_end => Ok(low),
            None if self.quantity.is_overhead() => Err("it has no interval; use the paired protocol".to_owned()),
            _ => Ok(figure.value),
        }
    }
}

/// Leaves out the control, and default fences that the machine lacks.
fn results_asked_for(record: &Record) -> impl Iterator<Item = &Comparison> {
    let is_default = |fence: &str| record.shape_of(fence).is_some_and(|shape| !shape.requested);
    let fenced = record.results().iter().filter(|result| !result.is_control());
    fenced.filter(move |result| match result.status {
        Status::Measured | Status::Failed => true,
        Status::Unavailable => !is_default(&result.fence),
        Status::Denied => false,
    })
}

fn weight(parcel: &Parcel, quantity: Quantity) -> Finding {
    match quantity.of(parcel) {
        Ok(figure) => Finding { subject: parcel.name.clone(), figure: Ok(Reading::exact(figure as f64)) },
        Err(reason) => Finding::unknown(&parcel.name, reason),
    }
}

fn overhead(result: &Comparison) -> Finding {
    let figure = Reading::overhead(result).ok_or_else(|| result.reason.clone().unwrap_or_default());
    Finding { subject: subject(&result.fence, Some(&result.probe)), figure }
}

fn cold_starts(record: &Record) -> Vec<Finding> {
    let mut findings = Vec::new();
    for start in record.cold_starts().iter().filter(|start| !start.is_control()) {
        findings.push(Finding { subject: start.fence.clone(), figure: Ok(Reading::cold_start(start)) });
    }
    if let Some(gap) = record.fence.as_ref().and_then(|run| Gap::on(Field::ColdStart, &run.gaps)) {
        findings.push(Finding::unknown(WHOLE_RUN, &gap.reason));
    }
    for result in results_asked_for(record) {
        if !has_subject(&findings, &result.fence) {
            let reason = result.reason.as_deref().unwrap_or("its cold start was not measured");
            findings.push(Finding::unknown(&result.fence, reason));
        }
    }
    findings
}

/// The control stands for the service only where it was served in nothing but its baseline.
fn served(service: &Service, quantity: Quantity) -> Vec<Finding> {
    if let Some(gap) = Gap::on(Field::All, &service.gaps).filter(|gap| gap.kind == GapKind::Failed) {
        return vec![Finding::unknown(service.name(), &gap.reason)];
    }
    let mut results = Vec::from_iter(&service.results);
    results.retain(|result| result.status != Status::Unavailable || service.is_requested(result));
    if quantity.is_overhead() || results.len() > 1 {
        results.retain(|result| !result.is_control());
    }
    let finding = |result: &ServiceResult| Finding {
        subject: subject(&result.fence, Some(service.name())),
        figure: quantity.of_a_service(result).map_err(str::to_owned),
    };
    results.into_iter().map(finding).collect()
}

fn has_subject(findings: &[Finding], subject: &str) -> bool {
    findings.iter().any(|finding| finding.subject == subject)
}

fn subject(name: &str, probe: Option<&str>) -> String {
    match probe {
        Some(probe) => format!("{name} on {probe}"),
        None => name.to_owned(),
    }
}
