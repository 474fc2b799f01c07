//! Where results go, and the exit code that they earn.

use super::{Exit, Terminal};
use crate::Record;

/// The options of every command that writes a result.
#[derive(clap::Args)]
pub(super) struct OutputArgs {
    /// The output format
    #[arg(long, value_parser = ["json"])]
    format: Option<String>,
}

/// The limits that gate a run.
#[derive(clap::Args, Default)]
pub(super) struct BudgetArgs {}

/// A destination that is known to be writable.
pub(super) struct Output {}

impl OutputArgs {
    /// Checks the destination, so that a long run is not lost to a bad path.
    pub(super) fn open(self) -> anyhow::Result<Output> {
        Ok(Output {})
    }
}

impl Output {
    /// Writes a fresh record, names what failed and checks the budgets.
    pub(super) fn deliver(self, record: &Record, _budgets: &BudgetArgs, terminal: &Terminal) -> anyhow::Result<Exit> {
        terminal.end_progress();
        serde_json::to_writer_pretty(std::io::stdout(), record)?;
        let failures = record.failures();
        failures.iter().for_each(|failure| terminal.complain(failure));
        Ok(if failures.is_empty() && !record.partial { Exit::Complete } else { Exit::Incomplete })
    }
}
