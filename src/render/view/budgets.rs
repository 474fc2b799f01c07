//! How the budgets came out.

use super::{cell, distinct};
use crate::record::Unit;
use crate::record::budget::{Check, Outcome};
use crate::render::document::{Depth, Section, Table, Tone, figures, row, words};
use crate::render::text::{join, list};
use crate::render::{Report, number};

/// A line for standard error, for a check that did not pass.
pub(crate) fn complaint(check: &Check) -> Option<String> {
    let (budget, subject) = (&check.budget, &check.subject);
    match check.outcome {
        Outcome::Passed => None,
        Outcome::Unchecked => {
            Some(format!("budget {budget} could not be checked for {subject}: {}", check.reason.as_deref()?))
        }
        Outcome::Exceeded => {
            let figure = check.figure?;
            // Rounded, a size just over its limit would look equal to it.
            let excess = (check.unit == Unit::Bytes)
                .then(|| format!("{} over", number::plain(figure.value - check.limit, check.unit)));
            Some(format!(
                "budget {budget} exceeded by {subject}: {}",
                join([Some(number::with_interval(figure, check.unit)), excess], ", ")
            ))
        }
    }
}

pub(super) fn finding(checks: &[Check]) -> Option<String> {
    let budgets = |outcome, words: &str| {
        let budgets = distinct(checks.iter().filter(|check| check.outcome == outcome).map(|check| &check.budget));
        (!budgets.is_empty()).then(|| format!("{words}: {}.", list(budgets)))
    };
    let trouble =
        join([budgets(Outcome::Exceeded, "Over budget"), budgets(Outcome::Unchecked, "Could not be checked")], " ");
    (!checks.is_empty()).then(|| if trouble.is_empty() { "No budget was exceeded.".to_owned() } else { trouble })
}

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let rows = report.checks.iter().map(|check| {
        let reaches_past = check.figure.and_then(|figure| figure.ci95).is_some_and(|[_, high]| high > check.limit);
        let (outcome, tone) = match check.outcome {
            Outcome::Passed if reaches_past => ("passed; its interval reaches past the limit".to_owned(), Tone::Plain),
            Outcome::Passed => ("passed".to_owned(), Tone::Plain),
            Outcome::Exceeded => ("EXCEEDED".to_owned(), Tone::Up),
            Outcome::Unchecked => (join([Some("not checked".to_owned()), check.reason.clone()], ": "), Tone::Up),
        };
        let figure = cell(check.figure, |figure| {
            let is_bare_growth = report.diff.is_some() && figure.ci95.is_none();
            if is_bare_growth {
                number::signed(figure.value, check.unit)
            } else {
                number::with_interval(figure, check.unit)
            }
        });
        row([check.subject.clone(), figure, outcome]).under(&check.budget).toned(tone)
    });
    let figure = if report.diff.is_some() { "growth" } else { "figure" };
    let table = Table::new([words(""), figures(figure), words("outcome")], rows);
    vec![Section { tables: vec![table], ..Section::new("Budgets", Depth::Main) }]
}
