//! `isoprof weigh`.

use super::{Exit, Terminal};

#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_args: Args, _terminal: &Terminal) -> anyhow::Result<Exit> {
    anyhow::bail!("this command is not built yet")
}
