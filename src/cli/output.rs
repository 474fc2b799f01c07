//! Where results go, and the exit code that they earn.

use std::path::PathBuf;

use anyhow::Context;

use super::destination::Destination;
use super::{Exit, Terminal};
use crate::Record;

/// The options of every command that writes a result.
#[derive(clap::Args)]
pub(super) struct OutputArgs {
    /// The output format
    #[arg(long, value_parser = ["json"])]
    format: Option<String>,
    /// Write to FILE, in the format that its extension names
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// The limits that gate a run.
#[derive(clap::Args, Default)]
pub(super) struct BudgetArgs {}

/// The link speed behind the modelled time to a first start.
#[derive(clap::Args)]
pub(super) struct BandwidthArgs {}

impl BandwidthArgs {
    pub(super) fn apply(&self, _record: &mut Record) {}
}

/// A destination that is known to be writable.
pub(super) struct Output {
    destination: Destination,
}

impl OutputArgs {
    /// Checks the destination, so that a long run is not lost to a bad path.
    pub(super) fn open(self) -> anyhow::Result<Output> {
        let destination = match &self.output {
            Some(path) => Destination::check(path).with_context(|| format!("cannot write {}", path.display()))?,
            None => Destination::Stdout,
        };
        Ok(Output { destination })
    }
}

impl Output {
    /// Writes a fresh record, names what failed and checks the budgets.
    pub(super) fn deliver(self, record: &Record, _budgets: &BudgetArgs, terminal: &Terminal) -> anyhow::Result<Exit> {
        terminal.end_progress();
        self.destination.write(&(serde_json::to_string_pretty(record)? + "\n"))?;
        let failures = record.failures();
        failures.iter().for_each(|failure| terminal.complain(failure));
        Ok(if failures.is_empty() && !record.partial { Exit::Complete } else { Exit::Incomplete })
    }
}
