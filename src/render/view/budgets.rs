//! How the budgets came out.

use super::collect::distinct;
use crate::compare::{Check, Outcome, Unit};
use crate::render::document::{Depth, Row, Section, Table, Tone, figures, row, words};
use crate::render::number;
use crate::render::report::Report;
use crate::render::text::{join, list};

/// A line for standard error, for a check that did not pass.
pub(crate) fn complaint(check: &Check) -> Option<String> {
    let (budget, subject) = (&check.budget, &check.subject);
    match check.outcome {
        Outcome::Passed => None,
        Outcome::Unchecked => {
            let reason = check.reason.as_deref()?;
            Some(format!("budget {budget} could not be checked for {subject}: {reason}"))
        }
        Outcome::Exceeded => {
            let figure = check.figure?;
            let mut shown = number::with_interval(figure, check.unit);
            // Rounded, a size just over its limit would look equal to it.
            if check.unit == Unit::Bytes {
                shown += &format!(", {} over", number::plain(figure.value - check.limit, check.unit));
            }
            Some(format!("budget {budget} exceeded by {subject}: {shown}"))
        }
    }
}

pub(super) fn finding(checks: &[Check]) -> Option<String> {
    if checks.is_empty() {
        return None;
    }
    let mut sentences = Vec::new();
    for (outcome, lead) in [(Outcome::Exceeded, "Over budget"), (Outcome::Unchecked, "Could not be checked")] {
        let budgets = distinct(checks.iter().filter(|check| check.outcome == outcome).map(|check| &check.budget));
        if !budgets.is_empty() {
            sentences.push(format!("{lead}: {}.", list(budgets)));
        }
    }
    Some(if sentences.is_empty() { "No budget was exceeded.".to_owned() } else { sentences.join(" ") })
}

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let is_growth = report.diff.is_some();
    let columns = [words(""), figures(if is_growth { "growth" } else { "figure" }), words("outcome")];
    let rows = report.checks.iter().map(|check| check_row(check, is_growth));
    vec![Section::of_table("Budgets", Depth::Main, Table::new(columns, rows))]
}

fn check_row(check: &Check, is_growth: bool) -> Row {
    let interval = check.figure.and_then(|figure| figure.ci95);
    let reaches_past = interval.is_some_and(|[_, high]| high > check.limit);
    let (outcome, tone) = match check.outcome {
        Outcome::Passed if reaches_past => ("passed; its interval reaches past the limit".to_owned(), Tone::Plain),
        Outcome::Passed => ("passed".to_owned(), Tone::Plain),
        Outcome::Exceeded => ("EXCEEDED".to_owned(), Tone::Up),
        Outcome::Unchecked => (join([Some("not checked".to_owned()), check.reason.clone()], ": "), Tone::Up),
    };
    let figure = match check.figure {
        None => String::new(),
        Some(figure) if is_growth && interval.is_none() => number::signed(figure.value, check.unit),
        Some(figure) => number::with_interval(figure, check.unit),
    };
    row([check.subject.clone(), figure, outcome]).under(&check.budget).toned(tone)
}
