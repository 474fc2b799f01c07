//! `isoprof host`.

use super::exit::Exit;
use super::output::OutputArgs;
use super::terminal::Terminal;

const EXAMPLES: &str = "Examples:
  # Which fences can this machine raise, and why not the others?
  isoprof host

  # Save the answer, to compare machines with `isoprof report`.
  isoprof host -o web1.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(flatten)]
    output: OutputArgs,
}

pub(super) fn run(args: Args, terminal: &Terminal) -> anyhow::Result<Exit> {
    let output = args.output.open_without_parcels(&[])?;
    terminal.signals.catch()?;
    output.deliver(crate::fence::survey(terminal)?, &[], terminal)
}
