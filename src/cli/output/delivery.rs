//! Writes a report to its destination, names what failed, and picks the exit code.

use std::io::IsTerminal;

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result};

use super::destination::Destination;
use super::target::Target;
use crate::cli::command_line;
use crate::cli::exit::{Exit, Usage};
use crate::cli::terminal::Terminal;
use crate::compare::{Budget, Check, Outcome};
use crate::record::Record;
use crate::render::{self, Format, Report, Style};

/// Where a report goes, and what the user calls it.
pub(in crate::cli) struct Output {
    pub(super) targets: Vec<Target>,
    pub(super) details: bool,
    pub(super) title: Option<String>,
    pub(super) labels: Vec<String>,
}

impl Output {
    /// Gives the records their labels in turn. A lone one also keeps the title.
    pub(in crate::cli) fn name<'a>(&self, records: impl IntoIterator<Item = &'a mut Record>) -> Result<(), Usage> {
        let mut records = Vec::from_iter(records);
        if self.labels.len() > records.len() {
            return Err(Usage(format!(
                "there are {} labels, and records for only {}",
                self.labels.len(),
                records.len()
            )));
        }
        for (record, label) in records.iter_mut().zip(&self.labels) {
            record.label = Some(label.clone());
        }
        if let ([record], Some(title)) = (&mut records[..], &self.title) {
            record.title = Some(title.clone());
        }
        Ok(())
    }

    pub(in crate::cli) fn has_labels(&self) -> bool {
        !self.labels.is_empty()
    }

    /// Writes a fresh record, names what failed and checks the budgets.
    pub(in crate::cli) fn deliver(self, mut record: Record, budgets: &[Budget], terminal: &Terminal) -> Result<Exit> {
        self.name([&mut record])?;
        record.command_line = command_line::of_this_process();
        let mut failures = record.failures();
        if record.partial {
            failures.push("interrupted: the results are partial".to_owned());
        }
        let checks: Vec<Check> = budgets.iter().flat_map(|budget| budget.check(&record)).collect();
        let report = Report { checks: &checks, ..Report::of_one(&record) };
        Ok(self.show(&report, &failures, terminal))
    }

    /// Writes a report, then the failures and the budgets that did not pass.
    pub(in crate::cli) fn show(self, report: &Report, failures: &[String], terminal: &Terminal) -> Exit {
        terminal.end_progress();
        let report = &Report { title: self.title.as_deref().or(report.title), ..*report };
        let unwritten = self.write(report, failures.is_empty(), terminal);
        for failure in failures {
            terminal.complain(failure);
        }
        for complaint in report.checks.iter().filter_map(render::budget_complaint) {
            terminal.complain(&complaint);
        }
        for error in &unwritten {
            terminal.complain(&format!("{error:#}"));
        }

        let any_check = |outcome| report.checks.iter().any(|check| check.outcome == outcome);
        if any_check(Outcome::Exceeded) {
            Exit::OverBudget
        } else if any_check(Outcome::Unchecked) || !failures.is_empty() || !unwritten.is_empty() {
            Exit::Incomplete
        } else {
            Exit::Complete
        }
    }

    /// Tries every target, and returns what went wrong.
    fn write(&self, report: &Report, is_whole: bool, terminal: &Terminal) -> Vec<anyhow::Error> {
        // A signal must not strike between making a file's draft and renaming it.
        if let Err(error) = terminal.signals.catch() {
            return vec![error.into()];
        }
        let print = |text: &str| Destination::Stdout.write(text, &terminal.signals);
        let colour = AutoStream::choice(&std::io::stdout()) != ColorChoice::Never;
        let on_screen = Style { colour, details: self.details };
        let mut stdout_is_free = !self.targets.iter().any(Target::is_stdout);
        let mut saved = Vec::new();
        let write_one = |target| {
            let text = Target::render(target, report, Style { colour: colour && target.is_stdout(), ..on_screen })?;
            if target.is_stdout() {
                return print(&text).context("cannot write standard output");
            }
            if let Err(error) = target.save(&text, report, is_whole, &terminal.signals) {
                // The run may have been long, so its results are not dropped.
                let is_rescued = std::mem::take(&mut stdout_is_free) && print(&text).is_ok();
                let rescue = if is_rescued { ", so the results went to standard output" } else { "" };
                return Err(error.context(format!("cannot write {}{rescue}", target.name)));
            }
            saved.extend(matches!(target.destination, Destination::File(_)).then_some(target.name.as_str()));
            Ok(())
        };
        // Only one can be rescued, and the other formats can be made again from a record.
        let mut targets = Vec::from_iter(&self.targets);
        targets.sort_by_key(|target| !target.holds_records());
        let mut errors: Vec<_> = targets.into_iter().map(write_one).filter_map(Result::err).collect();

        if std::io::stdout().is_terminal() && !saved.is_empty() {
            if stdout_is_free && let Err(error) = print(&Format::default().write(report, on_screen)) {
                errors.push(error.into());
            }
            terminal.complain(&format!("wrote {}", saved.join(", ")));
        }
        errors
    }
}
