//! `isoprof host`.

use super::output::{BudgetArgs, OutputArgs};
use super::{Exit, Terminal};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    output: OutputArgs,
}

pub(super) fn run(args: Args, terminal: &Terminal) -> anyhow::Result<Exit> {
    terminal.catch_signals()?;
    let output = args.output.open()?;
    output.deliver(&crate::fence::survey(terminal)?, &BudgetArgs::default(), terminal)
}
