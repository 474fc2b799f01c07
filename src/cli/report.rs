//! `isoprof report`.

use std::path::PathBuf;

use super::exit::Exit;
use super::output::{BandwidthArgs, BudgetArgs, OutputArgs};
use super::saved;
use super::terminal::Terminal;
use crate::compare::Check;
use crate::render::Report;

const EXAMPLES: &str = "Examples:
  # Turn a saved record into a page.
  isoprof report run.json -o run.html

  # Set two machines side by side.
  isoprof report web1.json web2.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Files that isoprof saved as JSON or HTML, or - for standard input
    #[arg(required = true, value_name = "RECORD")]
    records: Vec<PathBuf>,
    /// Add the published figures that isoprof reproduces, with their hardware
    #[arg(long)]
    published: bool,
    #[command(flatten)]
    bandwidth: BandwidthArgs,
    #[command(flatten)]
    budgets: BudgetArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub(super) fn run(args: Args, terminal: &Terminal) -> anyhow::Result<Exit> {
    let output = args.output.open_for_saved(&args.records)?;
    let (mut loaded, mut failures) = (Vec::new(), Vec::new());
    for path in &args.records {
        match saved::load(path) {
            Ok(records) => loaded.extend(records.into_iter().map(|record| (path.as_path(), record))),
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    if loaded.is_empty() {
        for failure in &failures {
            terminal.complain(failure);
        }
        return Ok(Exit::Incomplete);
    }
    // A file that could not be read would shift the labels onto the wrong records.
    if failures.is_empty() {
        output.name(loaded.iter_mut().map(|(_, record)| record))?;
    } else if output.has_labels() {
        failures.push("--label is not applied, since a record is missing".to_owned());
    }
    let mut records = if loaded.len() == 1 { vec![loaded.remove(0).1] } else { saved::label(loaded) };
    for record in &mut records {
        args.bandwidth.apply(record);
    }

    let report = Report { published: args.published, ..Report::of(&records) };
    let mut checks = Vec::new();
    for record in &records {
        for check in args.budgets.limits.iter().flat_map(|budget| budget.check(record)) {
            checks.push(Check { subject: report.name(record, &check.subject), ..check });
        }
    }
    Ok(output.show(&Report { checks: &checks, ..report }, &failures, terminal))
}
