//! `isoprof diff`.

use std::path::{Path, PathBuf};

use super::exit::Exit;
use super::output::OutputArgs;
use super::terminal::Terminal;
use super::{amounts, saved};
use crate::Record;
use crate::compare::{Budget, Diff};
use crate::render::Report;

const EXAMPLES: &str = "Examples:
  # What changed between two runs?
  isoprof diff old.json new.json

  # Fail a build whose image grew by more than 5%.
  isoprof diff baseline.json weight.json --budget installed=5%";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The earlier record, as JSON or HTML
    old: PathBuf,
    /// The later record, or - for standard input
    new: PathBuf,
    /// Exit 3 when a figure grew by more than a limit: download=5MB, installed=10%, packages=0, executables=0,
    /// overhead=2% (in points), cold-start=10ms, latency=2% (in points), p99=20% or memory=5MB
    #[arg(long = "budget", value_name = "NAME=LIMIT", value_parser = amounts::growth_budget)]
    budgets: Vec<Budget>,
    #[command(flatten)]
    output: OutputArgs,
}

pub(super) fn run(args: Args, terminal: &Terminal) -> anyhow::Result<Exit> {
    let output = args.output.open_for_saved(&[args.old.clone(), args.new.clone()])?;
    let mut loaded = vec![only_record(&args.old)?, only_record(&args.new)?];
    output.name(loaded.iter_mut().map(|(_, record)| record))?;
    let records = saved::label(loaded);
    let (old, new) = (&records[0], &records[1]);
    let diff = Diff::between(old, new);
    let mut failures = Vec::new();
    if !diff.has_common_figure() {
        let (old, new) = (args.old.display(), args.new.display());
        failures.push(format!("{old} and {new} have no figure in common"));
    }
    let checks: Vec<_> = args.budgets.iter().flat_map(|budget| budget.check_growth(&diff, new)).collect();
    Ok(output.show(&Report { diff: Some(&diff), checks: &checks, ..Report::of(&records) }, &failures, terminal))
}

fn only_record(path: &Path) -> anyhow::Result<(&Path, Record)> {
    match <[Record; 1]>::try_from(saved::load(path)?) {
        Ok([record]) => Ok((path, record)),
        Err(several) => {
            anyhow::bail!("{} holds {} records, and diff takes one from each file", path.display(), several.len())
        }
    }
}
