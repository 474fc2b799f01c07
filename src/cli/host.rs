//! `isoprof host`.

use super::exit::Exit;
use super::output::OutputArgs;
use super::terminal::Terminal;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    output: OutputArgs,
}

pub(super) fn run(args: Args, terminal: &Terminal) -> anyhow::Result<Exit> {
    let output = args.output.open(&[])?;
    terminal.signals.catch()?;
    output.deliver(&crate::fence::survey(terminal)?, &[], terminal)
}
