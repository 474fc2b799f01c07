//! `isoprof diff`.

use std::path::{Path, PathBuf};

use super::exit::Exit;
use super::operand::Operand;
use super::output::OutputArgs;
use super::terminal::Terminal;
use super::weigh::MethodArgs;
use super::{amounts, command_line, saved};
use crate::Record;
use crate::compare::{Budget, Diff};
use crate::render::Report;
use crate::weigh::{self, Options};

const EXAMPLES: &str = "Examples:
  # What changed between two runs?
  isoprof diff old.json new.json

  # Why did the image grow?
  isoprof diff app:1 app:2

  # Fail a build whose image grew by more than 5%.
  isoprof diff baseline.json weight.json --budget installed=5%";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The earlier record, as JSON or HTML, or a parcel as weigh takes it; an image in a registry needs its tag
    old: PathBuf,
    /// The later record or parcel, or - for a record on standard input
    new: PathBuf,
    /// Exit 3 when a figure grew by more than a limit: download=5MB, installed=10%, packages=0, executables=0,
    /// hidden=0, overhead=2% (in points), cold-start=10ms, latency=2% (in points), p99=20% or memory=5MB
    #[arg(long = "budget", value_name = "NAME=LIMIT", value_parser = amounts::growth_budget)]
    budgets: Vec<Budget>,
    #[command(flatten, next_help_heading = "Parcels")]
    method: MethodArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub(super) fn run(args: Args, terminal: &Terminal) -> anyhow::Result<Exit> {
    let operands = [args.old, args.new].map(Operand::of);
    let options = args.method.into_options(Vec::new());
    let output = args.output.open_for_saved(&inputs(&operands, &options))?;
    // Records come first, so that a bad one is found before anything is downloaded.
    let [old_saved, new_saved] = [saved_record(&operands[0])?, saved_record(&operands[1])?];
    let mut failures = Vec::new();
    let mut loaded = Vec::new();
    for ((operand, saved), label) in operands.iter().zip([old_saved, new_saved]).zip(["old", "new"]) {
        match operand {
            Operand::Record(path) => loaded.extend(saved.map(|record| (path.as_path(), record))),
            Operand::Parcel(name) => {
                let record = weigh_one(name, &options, terminal)?;
                failures.extend(record.failures());
                loaded.push((Path::new(label), record));
            }
        }
    }
    output.name(loaded.iter_mut().map(|(_, record)| record))?;
    let records = saved::label(loaded);
    let (old, new) = (&records[0], &records[1]);
    let diff = Diff::between(old, new);
    if !diff.has_common_figure() && failures.is_empty() {
        let [old, new] = operands.each_ref().map(|operand| match operand {
            Operand::Record(path) => path.display().to_string(),
            Operand::Parcel(name) => weigh::without_secrets(name),
        });
        failures.push(format!("{old} and {new} have no figure in common"));
    }
    let checks: Vec<_> = args.budgets.iter().flat_map(|budget| budget.check_growth(&diff, new)).collect();
    Ok(output.show(&Report { diff: Some(&diff), checks: &checks, ..Report::of(&records) }, &failures, terminal))
}

fn inputs(operands: &[Operand], options: &Options) -> Vec<PathBuf> {
    let of_one = |operand: &Operand| match operand {
        Operand::Record(path) => vec![path.clone()],
        Operand::Parcel(name) => weigh::inputs(&Options { parcels: vec![name.clone()], ..options.clone() }),
    };
    operands.iter().flat_map(of_one).collect()
}

fn weigh_one(name: &str, options: &Options, terminal: &Terminal) -> anyhow::Result<Record> {
    terminal.signals.catch()?;
    let mut record = weigh::measure(&Options { parcels: vec![name.to_owned()], ..options.clone() }, terminal);
    record.command_line = command_line::of_this_process();
    Ok(record)
}

fn saved_record(operand: &Operand) -> anyhow::Result<Option<Record>> {
    let Operand::Record(path) = operand else { return Ok(None) };
    let records = saved::load(path).map_err(|error| match Operand::hint(path) {
        Some(hint) => anyhow::anyhow!("{error:#}; {hint}"),
        None => error,
    })?;
    match <[Record; 1]>::try_from(records) {
        Ok([record]) => Ok(Some(record)),
        Err(several) => {
            anyhow::bail!("{} holds {} records, and diff takes one from each file", path.display(), several.len())
        }
    }
}
