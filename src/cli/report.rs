//! `isoprof report`.

use std::path::PathBuf;

use super::exit::Exit;
use super::output::{BandwidthArgs, BudgetArgs, OutputArgs};
use super::saved;
use super::terminal::Terminal;
use crate::compare::Check;
use crate::render::Report;

#[derive(clap::Args)]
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
    let output = args.output.open(&args.records)?;
    let (mut loaded, mut failures) = (Vec::new(), Vec::new());
    for path in &args.records {
        match saved::load(path) {
            Ok(records) => loaded.extend(records.into_iter().map(|record| (path.as_path(), record))),
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    let mut records = match loaded.len() {
        0 => {
            failures.iter().for_each(|failure| terminal.complain(failure));
            return Ok(Exit::Incomplete);
        }
        1 => loaded.into_iter().map(|(_, record)| record).collect(),
        _ => saved::label(loaded),
    };
    records.iter_mut().for_each(|record| args.bandwidth.apply(record));

    let report = Report { published: args.published, ..Report::of(&records) };
    let checks = records.iter().flat_map(|record| {
        let named = move |check: Check| Check { subject: report.name(record, &check.subject), ..check };
        args.budgets.limits.iter().flat_map(|budget| budget.check(record)).map(named)
    });
    Ok(output.show(&Report { checks: &checks.collect::<Vec<_>>(), ..report }, &failures, terminal))
}
