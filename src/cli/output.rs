//! Where results go, and the exit code that they earn.

use std::io::IsTerminal;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::destination::Destination;
use super::{Exit, Terminal, Usage, amounts};
use crate::Record;
use crate::record::budget::{Budget, Check, Outcome};
use crate::render::{self, FORMATS, Format, Report, Style};

/// The options of every command that writes a result.
#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub(super) struct OutputArgs {
    /// The output format [default: table]
    #[arg(long, ignore_case = true, value_parser = format_names())]
    format: Option<Format>,
    /// Write to FILE, in the format that its extension names
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Show every table in the terminal, as the other formats do
    #[arg(long)]
    details: bool,
}

/// The limits that gate a run.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Output")]
pub(super) struct BudgetArgs {
    /// Exit 3 past a limit: download=50MB, installed=200MB, packages=100, executables=300, overhead=5% or
    /// cold-start=50ms
    #[arg(long = "budget", value_name = "NAME=LIMIT", value_parser = amounts::budget)]
    budgets: Vec<Budget>,
}

/// The link speed behind the modelled time to a first start.
#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub(super) struct BandwidthArgs {
    /// The link speed at which downloads are modelled, such as 1Gbit or 12.5MB/s [default: 100Mbit]
    #[arg(long, value_name = "SPEED", value_parser = amounts::bandwidth)]
    bandwidth: Option<NonZeroU64>,
}

/// A destination that is known to be writable.
pub(super) struct Output {
    destination: Destination,
    /// The destination as the user spelled it.
    name: String,
    format: Format,
    details: bool,
}

fn format_names() -> impl TypedValueParser<Value = Format> {
    let names = FORMATS.iter().map(|format| PossibleValue::new(format.name).aliases(format.extensions.iter().copied()));
    PossibleValuesParser::new(names).try_map(|name| Format::named(&name).ok_or("no such format"))
}

fn format_of(path: &Path) -> Result<Format, Usage> {
    let Some(extension) = path.extension() else { return Ok(Format::default()) };
    extension.to_str().and_then(Format::named).ok_or_else(|| {
        let known: Vec<_> = FORMATS.iter().map(|format| format!(".{}", format.extensions[0])).collect();
        Usage(format!("cannot tell the format of {}: end it in {}, or give --format", path.display(), known.join(", ")))
    })
}

impl OutputArgs {
    /// Checks the destination, so that a long run is not lost to a bad path.
    pub(super) fn open(self) -> anyhow::Result<Output> {
        let name = self.output.as_ref().map_or("standard output".to_owned(), |path| path.display().to_string());
        let path = self.output.as_deref().unwrap_or(Path::new("-"));
        let format = self.format.map_or_else(|| format_of(path), Ok)?;
        let destination = Destination::check(path).with_context(|| format!("cannot write {name}"))?;
        Ok(Output { destination, name, format, details: self.details })
    }
}

impl BudgetArgs {
    pub(super) fn check(&self, record: &Record) -> Vec<Check> {
        self.budgets.iter().flat_map(|budget| budget.check(record)).collect()
    }
}

impl BandwidthArgs {
    pub(super) fn apply(&self, record: &mut Record) {
        record.bandwidth_bps = self.bandwidth.or(record.bandwidth_bps);
    }
}

impl Output {
    /// Writes a fresh record, names what failed and checks the budgets.
    pub(super) fn deliver(self, record: &Record, budgets: &BudgetArgs, terminal: &Terminal) -> anyhow::Result<Exit> {
        let mut failures = record.failures();
        if record.partial {
            failures.push("interrupted: the results are partial".to_owned());
        }
        let checks = budgets.check(record);
        Ok(self.show(&Report { checks: &checks, ..Report::of(std::slice::from_ref(record)) }, &failures, terminal))
    }

    /// Writes a report, then the failures and the budgets that did not pass.
    pub(super) fn show(self, report: &Report, failures: &[String], terminal: &Terminal) -> Exit {
        terminal.end_progress();
        let written = self.write(report, terminal);
        failures.iter().for_each(|failure| terminal.complain(failure));
        report.checks.iter().filter_map(render::budget_complaint).for_each(|complaint| terminal.complain(&complaint));
        if let Err(error) = &written {
            terminal.complain(&format!("{error:#}"));
        }
        let any = |outcome| report.checks.iter().any(|check| check.outcome == outcome);
        if any(Outcome::Exceeded) {
            Exit::OverBudget
        } else if any(Outcome::Unchecked) || !failures.is_empty() || written.is_err() {
            Exit::Incomplete
        } else {
            Exit::Complete
        }
    }

    fn write(&self, report: &Report, terminal: &Terminal) -> anyhow::Result<()> {
        let watched = std::io::stdout().is_terminal();
        let on_stdout = Style { colour: watched && colour_is_wanted(), details: self.details };
        let to_stdout = matches!(self.destination, Destination::Stdout);
        let text = self.format.write(report, Style { colour: to_stdout && on_stdout.colour, ..on_stdout });
        let failed = || format!("cannot write {}", self.name);
        match self.destination.write(&text) {
            // The run may have been long, so its results are not dropped.
            Err(error) if !to_stdout && Destination::Stdout.write(&text).is_ok() => {
                Err(error).context(format!("{}, so the results went to standard output", failed()))
            }
            Ok(()) if watched && matches!(self.destination, Destination::File(_)) => {
                Destination::Stdout.write(&Format::default().write(report, on_stdout))?;
                terminal.complain(&format!("wrote {}", self.name));
                Ok(())
            }
            written => written.with_context(failed),
        }
    }
}

fn colour_is_wanted() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}
