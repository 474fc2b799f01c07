//! Writes a report to its destination, names what failed, and picks the exit code.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result, ensure};

use super::destination::Destination;
use super::precious;
use crate::cli::exit::{Exit, Usage};
use crate::cli::terminal::Terminal;
use crate::compare::{Budget, Check, Outcome};
use crate::record::{self, Record};
use crate::render::{self, Format, Report, Style};

/// A destination that is known to be writable.
pub(in crate::cli) struct Output {
    destination: Destination,
    /// The destination as the user spelled it.
    name: String,
    format: Format,
    details: bool,
}

impl Output {
    pub(super) fn open(path: &Path, format: Format, details: bool, inputs: &[PathBuf]) -> Result<Self> {
        let is_stdout = path == Path::new("-");
        let name = if is_stdout { "standard output".to_owned() } else { path.display().to_string() };
        if !is_stdout && let Some(input) = precious::endangered_input(path, inputs) {
            let input = if input == Path::new("-") { Path::new("its standard input") } else { input };
            let message = format!("-o {name} would destroy what this run reads from {}", input.display());
            return Err(Usage(format!("{message}; name another file")).into());
        }
        let destination = Destination::check(path).with_context(|| format!("cannot write {name}"))?;
        Ok(Self { destination, name, format, details })
    }

    /// Writes a fresh record, names what failed and checks the budgets.
    pub(in crate::cli) fn deliver(self, record: &Record, budgets: &[Budget], terminal: &Terminal) -> Result<Exit> {
        let mut failures = record.failures();
        if record.partial {
            failures.push("interrupted: the results are partial".to_owned());
        }
        let checks: Vec<Check> = budgets.iter().flat_map(|budget| budget.check(record)).collect();
        let report = Report { checks: &checks, ..Report::of_one(record) };
        Ok(self.show(&report, &failures, terminal))
    }

    /// Writes a report, then the failures and the budgets that did not pass.
    pub(in crate::cli) fn show(self, report: &Report, failures: &[String], terminal: &Terminal) -> Exit {
        terminal.end_progress();
        let written = self.write(report, failures.is_empty(), terminal);
        for failure in failures {
            terminal.complain(failure);
        }
        for complaint in report.checks.iter().filter_map(render::budget_complaint) {
            terminal.complain(&complaint);
        }
        if let Err(error) = &written {
            terminal.complain(&format!("{error:#}"));
        }

        let any_check = |outcome| report.checks.iter().any(|check| check.outcome == outcome);
        if any_check(Outcome::Exceeded) {
            Exit::OverBudget
        } else if any_check(Outcome::Unchecked) || !failures.is_empty() || written.is_err() {
            Exit::Incomplete
        } else {
            Exit::Complete
        }
    }

    fn write(&self, report: &Report, is_whole: bool, terminal: &Terminal) -> Result<()> {
        // A signal must not strike between making a file's draft and renaming it.
        terminal.signals.catch()?;
        let print = |text: &str| Destination::Stdout.write(text, &terminal.signals);
        let colour = AutoStream::choice(&std::io::stdout()) != ColorChoice::Never;
        let on_screen = Style { colour, details: self.details };
        if matches!(self.destination, Destination::Stdout) {
            return print(&self.render(report, on_screen)?).context("cannot write standard output");
        }

        let text = self.render(report, Style { colour: false, ..on_screen })?;
        if let Err(error) = self.save(&text, report, is_whole, terminal) {
            // The run may have been long, so its results are not dropped.
            let rescue = if print(&text).is_ok() { ", so the results went to standard output" } else { "" };
            return Err(error.context(format!("cannot write {}{rescue}", self.name)));
        }
        if std::io::stdout().is_terminal() && matches!(self.destination, Destination::File(_)) {
            print(&Format::default().write(report, on_screen))?;
            terminal.complain(&format!("wrote {}", self.name));
        }
        Ok(())
    }

    fn render(&self, report: &Report, style: Style) -> Result<String> {
        let text = self.format.write(report, style);
        ensure!(
            !self.format.holds_records || text.len() as u64 <= record::LARGEST_FILE,
            "the results are larger than the {} GiB that isoprof reads back; split the run, or write CSV",
            record::LARGEST_FILE >> 30
        );
        Ok(text)
    }

    fn save(&self, text: &str, report: &Report, is_whole: bool, terminal: &Terminal) -> Result<()> {
        let loses_results = self.would_lose_results(report, is_whole);
        ensure!(!loses_results, "a run that is not whole does not replace earlier results");
        Ok(self.destination.write(text, &terminal.signals)?)
    }

    fn would_lose_results(&self, report: &Report, is_whole: bool) -> bool {
        let Destination::File(path) = &self.destination else { return false };
        if !is_whole {
            return precious::is_better_than(path, report.records).unwrap_or(true);
        }
        // A saved record that failed may be rendered again and again, but must not take a good record's place.
        let shows_a_failed_record = report.diff.is_none() && !report.records.iter().all(Record::is_whole);
        shows_a_failed_record && precious::is_better_than(path, report.records).unwrap_or(false)
    }
}
